"""Alembic runs this file, on the connection that `upgrade` hands it."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="upriver_schema")
context.run_migrations()
