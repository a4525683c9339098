#pragma once

#include "tests/support/scratch_folder.h"

namespace hookscope {

/// One model's folder as Hugging Face's cache lays it out: each file is a link to a nameless blob.
class HubCache {
 public:
  Path add(const std::string& name, std::string_view contents) const {
    const Path link = root_ / "snapshots/revision" / name;
    createFolder(link.parent_path());
    createFolder(root_ / "blobs");
    const Path blob = root_.write(fmt::format("blobs/{:x}", std::hash<std::string>()(name)), contents);
    std::filesystem::create_symlink(blob.lexically_relative(link.parent_path()), link);
    return link;
  }

 private:
  ScratchFolder root_;
};

}  // namespace hookscope
