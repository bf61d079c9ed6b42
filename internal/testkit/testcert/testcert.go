// Package testcert issues throw-away certificates for tests on loopback.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Pair is a certificate and its key, in PEM files.
type Pair struct {
	CertFile, KeyFile string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority makes a pair that can sign others.
func NewAuthority(tb testing.TB) Pair {
	tb.Helper()
	return Pair{}.sign(tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue makes a pair for localhost.
func (authority Pair) Issue(tb testing.TB, usage x509.ExtKeyUsage) Pair {
	tb.Helper()
	return authority.sign(tb, &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	})
}

func (authority Pair) sign(tb testing.TB, template *x509.Certificate) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if authority.cert == nil {
		authority = Pair{cert: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, authority.cert, key.Public(), authority.key)
	require.NoError(tb, err)
	cert, err := x509.ParseCertificate(certDER)
	require.NoError(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	return Pair{write(tb, "CERTIFICATE", certDER), write(tb, "PRIVATE KEY", keyDER), cert, key}
}

func write(tb testing.TB, kind string, der []byte) string {
	path := filepath.Join(tb.TempDir(), "test.pem")
	require.NoError(tb, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
