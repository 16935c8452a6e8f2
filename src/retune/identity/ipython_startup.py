# retune notes which files a kernel opens, since a run that is trained later may depend on them.
# This runs in the user's namespace, so it binds no name and has no docstring.
__import__("retune.identity.kernel", fromlist=["watch"]).watch()
