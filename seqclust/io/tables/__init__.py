"""Delimited text, workbooks and arrays that hold measurements, labels or ids."""
