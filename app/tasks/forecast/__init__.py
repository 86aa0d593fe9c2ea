"""What happens next?

`inputs` reads windows, with `coming` for their drivers, and `tables` reads tables. `query` asks the
network. The rest are the interfaces that `definition` lists, as in every task.
"""
