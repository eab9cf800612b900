"""A listing holds what a case generated as typed sections. Each backend's parser builds it with the tools here."""
