"""The registry of methods. Command-line choices, help, validation and the report's wording all come from it.

Each method imports its algorithm inside its function, so that listing the methods loads neither NumPy nor Numba.
"""
