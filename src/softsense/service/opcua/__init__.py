"""The OPC UA client: tags and lab results in, estimates out, on the wall clock."""
