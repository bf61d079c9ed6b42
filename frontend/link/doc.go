// Package link is a socket, with or without TLS, that starts out blocking and is then handed to an event
// loop. A relayed message costs one read and one write, and wakes no goroutine.
package link
