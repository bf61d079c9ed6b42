package main

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// network is a relay in front of the source. It delays what passes, and counts each connection's round trips.
type network struct {
	net.Listener
	source string
	oneWay time.Duration
	// trips holds an *atomic.Int64 for each port from which the source sees a connection.
	trips sync.Map
}

func newNetwork(source string, roundTrip time.Duration) (*network, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	n := &network{Listener: listener, source: source, oneWay: roundTrip / 2}
	go func() {
		for client, err := n.Accept(); err == nil; client, err = n.Accept() {
			go n.serve(client)
		}
	}()
	return n, nil
}

// roundTrips is 0 without a relay.
func (n *network) roundTrips(port int) int64 {
	if n == nil {
		return 0
	}
	count, _ := n.trips.LoadOrStore(port, new(atomic.Int64))
	return count.(*atomic.Int64).Load()
}

// serve counts a round trip whenever the source answers after it was sent something. That needs no look inside TLS.
func (n *network) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", n.source)
	if err != nil {
		return
	}
	var trips atomic.Int64
	var asked atomic.Bool
	n.trips.Store(server.LocalAddr().(*net.TCPAddr).Port, &trips)
	go n.pump(server, client, func() { asked.Store(true) })
	n.pump(client, server, func() {
		if asked.Swap(false) {
			trips.Add(1)
		}
	})
}

// pump goes on reading while earlier bytes wait, so the delay does not limit the rate.
func (n *network) pump(to, from net.Conn, arrived func()) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	underWay := make(chan packet, 256)
	go func() {
		defer close(underWay)
		buffer := make([]byte, 256<<10)
		for size, err := from.Read(buffer); err == nil; size, err = from.Read(buffer) {
			arrived()
			underWay <- packet{append([]byte(nil), buffer[:size]...), time.Now().Add(n.oneWay)}
		}
	}()
	defer to.Close()
	for p := range underWay {
		// Go's timers round up to a millisecond.
		for left := time.Until(p.due); left > 0; left = time.Until(p.due) {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(left.Nanoseconds())), nil)
		}
		if _, err := to.Write(p.bytes); err != nil {
			_ = from.Close()
		}
	}
}
