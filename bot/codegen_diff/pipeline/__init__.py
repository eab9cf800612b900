"""The commands' work: each joins the stages in order."""
