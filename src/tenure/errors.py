"""Errors whose message is written for the user. The API and the CLI print them as they are."""


class TenureError(Exception):
    status_code = 400


class Unauthenticated(TenureError):
    status_code = 401


class Forbidden(TenureError):
    status_code = 403


class NotFound(TenureError):
    status_code = 404


class Conflict(TenureError):
    status_code = 409


class TooLarge(TenureError):
    status_code = 413
