// Package testcert issues throw-away certificates for tests on loopback.
package testcert

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
)

// Pair is a certificate and its key, in PEM files.
type Pair struct {
	CertFile, KeyFile string

	certificate scratch.Certificate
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
	return authority.sign(tb, scratch.Loopback(usage))
}

func (authority Pair) sign(tb testing.TB, template *x509.Certificate) (p Pair) {
	var err error
	p.certificate, err = authority.certificate.Sign(template)
	require.NoError(tb, err)
	p.CertFile, p.KeyFile, err = p.certificate.Write(tb.TempDir())
	require.NoError(tb, err)
	return p
}
