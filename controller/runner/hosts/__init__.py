"""The programs that run in the child process. They import nothing of toolsync's."""
