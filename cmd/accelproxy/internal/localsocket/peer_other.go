//go:build !linux

package localsocket

import (
	"errors"
	"net"
)

// Listen needs Linux.
func Listen(string) (net.Listener, error) { return nil, errors.ErrUnsupported }

func peer(net.Conn) (int, error) { return 0, errors.ErrUnsupported }
