package frontend

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"

	"accelproxy/frontend/upstream"
)

// The sizes of the PROXY protocol: the shortest and the longest header of version 1, and the fixed part of version 2.
const shortestText, longestText, binaryHead = 15, 107, 16

// identify learns the client's address from a load balancer. Only one that the settings name is believed.
func (l *login) identify() error {
	if !slices.ContainsFunc(l.settings.Balancers, func(p netip.Prefix) bool { return p.Contains(l.address) }) {
		return nil
	}
	data, err := readProxyHeader(l.client.Conn())
	if err != nil {
		return err
	}
	header, err := proxyproto.Read(bufio.NewReader(bytes.NewReader(data)))
	if err != nil {
		return fatal(protocolViolation, "a load balancer must begin with a PROXY protocol header: %v", err)
	}
	// The loopback address of a balancer on another machine is not this machine's.
	address := upstream.AddressOf(header.SourceAddr)
	if header.Command.IsProxy() && address.IsValid() && (!address.IsLoopback() || l.address.IsLoopback()) {
		l.address = address
	}
	return nil
}

// readProxyHeader reads no byte beyond the header, as the library's buffer would.
func readProxyHeader(from io.Reader) (header []byte, err error) {
	grow := func(size int) {
		header = slices.Grow(header, size-len(header))
		var n int
		n, err = io.ReadFull(from, header[len(header):size])
		header = header[:len(header)+n]
	}
	switch grow(len(proxyproto.SIGV1)); {
	case err != nil:
	case bytes.Equal(header, proxyproto.SIGV1):
		for grow(shortestText); err == nil && header[len(header)-1] != '\n' && len(header) < longestText; {
			grow(len(header) + 1)
		}
	case bytes.HasPrefix(proxyproto.SIGV2, header):
		if grow(binaryHead); err == nil {
			grow(binaryHead + int(binary.BigEndian.Uint16(header[binaryHead-2:])))
		}
	}
	return header, err
}
