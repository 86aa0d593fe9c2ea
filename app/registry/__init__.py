"""The catalogue of models, and the store of their bundles. See docs/registry.md.

registry                       Keeps the two in step. Start here
catalogue, writer              Reading and changing the `schema`'s tables in a `database`
store, s3, open_store          The bundles' bytes, with the `records` that `rebuild` needs
scratch, sandbox, verifier     An upload on its way in
maintenance, backup, rebuild   Upkeep
"""
