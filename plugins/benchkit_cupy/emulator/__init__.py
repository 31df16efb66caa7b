"""CUDA C on the CPU: the system's C++ compiler, and one fiber for each thread."""
