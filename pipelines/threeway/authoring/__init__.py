"""What helps to write a spec: running its tests, checking its columns, and writing a first one."""
