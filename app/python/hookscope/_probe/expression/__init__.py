"""The expression language of docs/expressions.md, on the tensors of a running job."""
