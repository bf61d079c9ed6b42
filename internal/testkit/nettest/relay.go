// Package nettest gives tests a network path on loopback that they can cut.
package nettest

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay passes connections on to a server.
type Relay struct {
	Address string
	// Close resets the connections, and refuses new ones. The test's end calls it too.
	Close func()

	mutex sync.Mutex
	// whole is closed while traffic passes.
	whole chan struct{}
}

// Listen opens a relay. The port of its address may be 0.
func Listen(tb testing.TB, address, server string) *Relay {
	listener, err := net.Listen("tcp", address)
	require.NoError(tb, err)
	r := &Relay{Address: listener.Addr().String(), whole: make(chan struct{})}
	close(r.whole)
	closed := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			tasks.Go(func() { r.serve(client, server, closed) })
		}
	})
	r.Close = sync.OnceFunc(func() {
		_ = listener.Close()
		close(closed)
		r.Mend()
		tasks.Wait()
	})
	tb.Cleanup(r.Close)
	return r
}

// Cut is the loss of every packet: no byte arrives, and neither end learns that the other has closed.
func (r *Relay) Cut() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	select {
	case <-r.whole:
		r.whole = make(chan struct{})
	default:
	}
}

// Mend ends a cut. What was sent meanwhile then arrives late, as TCP would send it again.
func (r *Relay) Mend() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	select {
	case <-r.whole:
	default:
		close(r.whole)
	}
}

func (r *Relay) awaitWhole() {
	r.mutex.Lock()
	whole := r.whole
	r.mutex.Unlock()
	<-whole
}

func (r *Relay) serve(client net.Conn, address string, closed <-chan struct{}) {
	var pumps sync.WaitGroup
	defer pumps.Wait()
	defer client.Close()
	r.awaitWhole()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	pumps.Go(func() { r.pump(server, client); ended <- struct{}{} })
	pumps.Go(func() { r.pump(client, server); ended <- struct{}{} })
	select {
	case <-ended:
	case <-closed:
	}
}

func (r *Relay) pump(to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, failed := from.Read(buffer)
		r.awaitWhole()
		if _, err := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}
