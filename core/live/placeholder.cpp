// Filled by the sources of this folder.
