"""The columns of a sheet that hold times, and the moments that they mean."""
