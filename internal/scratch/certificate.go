package scratch

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificate is a throw-away certificate and its key.
type Certificate struct {
	CertPEM, KeyPEM []byte

	parsed *x509.Certificate
	key    *ecdsa.PrivateKey
}

// Loopback is the template of a certificate for localhost.
func Loopback(usages ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: usages}
}

// Sign issues a certificate for a new key. The zero authority has it sign itself.
func (authority Certificate) Sign(template *x509.Certificate) (c Certificate, err error) {
	if c.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return c, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	signed, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(authority.parsed, template), c.key.Public(), cmp.Or(authority.key, c.key))
	if err != nil {
		return c, err
	}
	if c.parsed, err = x509.ParseCertificate(signed); err != nil {
		return c, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(c.key)
	c.CertPEM, c.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	return c, err
}

// Write saves both parts in dir.
func (c Certificate) Write(dir string) (certFile, keyFile string, _ error) {
	certFile, keyFile = filepath.Join(dir, "proxy.crt"), filepath.Join(dir, "proxy.key")
	return certFile, keyFile, errors.Join(os.WriteFile(certFile, c.CertPEM, 0o600), os.WriteFile(keyFile, c.KeyPEM, 0o600))
}

// ProxyTLS writes a certificate of the proxy's own into dir, and returns the flags that offer it to clients.
func ProxyTLS(dir string) (flags []string, err error) {
	certificate, err := Certificate{}.Sign(Loopback())
	if err != nil {
		return nil, err
	}
	certFile, keyFile, err := certificate.Write(dir)
	return []string{"--tls-cert", certFile, "--tls-key", keyFile}, err
}
