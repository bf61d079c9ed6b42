package link

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// A proxy that is cut off loses its snapshots after twice quietTime.
const quietTime = 10 * time.Second

// Identity is a process's certificate, and the authority that must have signed its peer's.
type Identity struct {
	config *tls.Config
}

// LoadIdentity reads three PEM files.
func LoadIdentity(authorityFile, certFile, keyFile string) (Identity, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return Identity{}, err
	}
	pem, err := os.ReadFile(authorityFile)
	if err != nil {
		return Identity{}, err
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(pem) {
		return Identity{}, fmt.Errorf("%s holds no PEM certificate", authorityFile)
	}
	return Identity{&tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: authority, ClientCAs: authority,
		ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	}}, nil
}

// Dial is the package's Dial, to a node on the network.
func (i Identity) Dial(address string) (*Client, error) {
	return Dial(address, grpc.WithTransportCredentials(credentials.NewTLS(i.config)))
}

// NewServer is the package's NewServer, for proxies on the network.
func (i Identity) NewServer(node Node) *grpc.Server {
	return NewServer(node, grpc.Creds(credentials.NewTLS(i.config)), grpc.ConnectionTimeout(quietTime),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: quietTime, Timeout: quietTime}))
}
