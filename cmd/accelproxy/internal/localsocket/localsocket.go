// Package localsocket is a proxy's endpoint for processes on its own machine that cannot log in at the source: the command
// line while the source is full, and the process that an upgrade has replaced. It is an abstract Unix socket, named
// after the clients' address, which only the proxy's own account and root can use.
package localsocket

import (
	"context"
	"errors"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
)

// The actions that the proxy itself serves. The others go to the accelerator.
const (
	// Status gives one line, the row of accel.status in JSON.
	Status            replica.Action = "status"
	StopAcceleration  replica.Action = "stop_acceleration"
	StartAcceleration replica.Action = "start_acceleration"
)

// Name is the socket of the proxy whose clients connect to an address.
func Name(clients net.Addr) string { return "@accelproxy " + clients.String() }

// Serve starts answering. Its keys for databases are their names.
func Serve(listener net.Listener, proxy link.Node) *grpc.Server {
	server := link.NewServer(proxy)
	go func() { _ = server.Serve(trusted{listener}) }()
	return server
}

type trusted struct{ net.Listener }

func (l trusted) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if user, err := peer(conn); err == nil && (user == 0 || user == os.Geteuid()) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

// Dial connects on first use, and again after a loss. Anyone can take a free name, so unless anyAccount is set the
// listener must be of our own account: its answers reach clients.
func Dial(name string, anyAccount bool) (*link.Client, error) {
	return link.Dial("proxy", grpc.WithTransportCredentials(insecure.NewCredentials()), link.Redial,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", name)
			if err != nil {
				return nil, err
			}
			if user, err := peer(conn); err != nil || user != os.Geteuid() && !anyAccount {
				return nil, errors.Join(errors.New("another account listens on the local socket"), err, conn.Close())
			}
			return conn, nil
		}))
}
