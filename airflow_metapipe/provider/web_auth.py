"""Airflow's login and permissions, as the web app's."""

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep

from airflow_metapipe.web.access import User


def airflow_user(user: GetUserDep) -> User:
    manager = get_auth_manager()
    return User(
        id=user.get_id(),
        name=user.get_display_name(),
        email=getattr(user, "email", None),
        may_read=manager.is_authorized_asset(method="GET", user=user),
        may_preview=manager.is_authorized_dag(method="GET", access_entity=DagAccessEntity.XCOM, user=user),
        # A definition can use any connection, so editing one takes as much as editing those.
        may_edit=manager.is_authorized_connection(method="PUT", user=user),
    )
