// Package frontend speaks PostgreSQL's wire protocol. It gives each client a backend of its own on the
// source, relays bytes between the two, and lets a Router answer chosen statements in the source's place.
package frontend
