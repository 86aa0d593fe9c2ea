"""Create the catalogue."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    name = sa.String(64).with_variant(sa.String(64, collation="C"), "postgresql")
    state = op.create_table(
        "upriver_state",
        sa.Column("identity", sa.String(32), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"identity": uuid.uuid4().hex, "revision": 0}])
    op.create_table(
        "upriver_models",
        sa.Column("name", name, primary_key=True),
        sa.Column("last_number", sa.Integer, nullable=False),
    )
    op.create_table(
        "upriver_versions",
        sa.Column("name", name, sa.ForeignKey("upriver_models.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.UniqueConstraint("name", "sha256", name="upriver_versions_content"),
    )
    op.create_table(
        "upriver_aliases",
        sa.Column("name", name, primary_key=True),
        sa.Column("alias", name, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["name", "number"], ["upriver_versions.name", "upriver_versions.number"]
        ),
    )
    op.create_table(
        "upriver_audit",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("name", name),
        sa.Column("version", sa.Integer),
        sa.Column("alias", name),
        sa.Column("previous", sa.Integer),
        sa.Index("upriver_audit_by_name", "name", "id"),
    )
