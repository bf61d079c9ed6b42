// Package control answers the SQL with which a DBA runs the proxy: the accel.* settings in both spellings,
// the accel.* views and the accel.* procedures. None of them exists on the source, yet PostgreSQL does the
// parsing, the typing and the authorisation, on the client's own backend.
package control
