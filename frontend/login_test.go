package frontend

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

// certificate is self-signed, and serves either end.
func certificate(t *testing.T, name string) (pair tls.Certificate, certPEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
}

func presenting(pair *tls.Certificate) func(*Config) {
	return func(c *Config) {
		if pair != nil {
			c.TLS = &tls.Config{Certificates: []tls.Certificate{*pair}}
		}
	}
}

func TestLogin(t *testing.T) {
	sourcePair, certPEM, keyPEM := certificate(t, "localhost")
	ownPair, _, _ := certificate(t, "localhost")
	clientPair, authority, _ := certificate(t, "certified")
	db := pgtest.Own(t, scratch.Options{
		Settings: map[string]string{"ssl": "on", "ssl_ca_file": "authority.crt"},
		Files:    map[string][]byte{"server.crt": certPEM, "server.key": keyPEM, "authority.crt": authority},
		HBA: []string{
			"host all scram,odd 127.0.0.1/32 scram-sha-256", "host all md5 127.0.0.1/32 md5", "host all clear 127.0.0.1/32 password",
			"hostssl all certified 127.0.0.1/32 cert", "hostssl all plain 127.0.0.1/32 reject",
		},
	})
	db.Exec(t, "CREATE USER scram PASSWORD 'sécret\u00a0x'; CREATE USER clear PASSWORD 'sécret\u00a0x'; CREATE USER odd PASSWORD 'a\u0007é'",
		"SET password_encryption = md5; CREATE USER md5 PASSWORD 'sécret\u00a0x'; CREATE USER certified; CREATE USER plain")
	const password, encrypted = "sécret\u00a0x", "SELECT /*echo*/ ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	source := func(mode string) string {
		return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=%s", db.Server.Address(), db.Name, mode)
	}
	psql := func(p *proxy, user, password, options string) string {
		cmd := exec.Command(filepath.Join(db.Server.Bin, "psql"), "-XAtw", fmt.Sprintf("postgres://%s@%s/%s?%s", user, p.address, db.Name, options), "-c", encrypted)
		cmd.Env = []string{"PGPASSWORD=" + password}
		out, _ := cmd.CombinedOutput()
		return strings.TrimSpace(string(out))
	}

	for name, pair := range map[string]*tls.Certificate{"no TLS": nil, "own certificate": &ownPair, "the source's certificate": &sourcePair} {
		for mode, want := range map[string]string{"disable": "f", "require": "t"} {
			t.Run(name+" and sslmode "+mode, func(t *testing.T) {
				p := serve(t, source(mode), presenting(pair))
				for _, user := range []string{"scram", "md5", "clear"} {
					assert.Equal(t, want, psql(p, user, password, ""), user)
					assert.Contains(t, psql(p, user, "wrong", ""), "password authentication failed", user)
				}
				assert.Equal(t, want, psql(p, "odd", "a\u0007é", ""))
				assert.EqualValues(t, 4, p.answered.Load())
			})
		}
	}

	t.Run("channel binding", func(t *testing.T) {
		assert.Equal(t, "t", psql(serve(t, source("require"), presenting(&sourcePair)), "scram", password, "channel_binding=require"))
		assert.Contains(t, psql(serve(t, source("require"), presenting(&ownPair)), "scram", password, "channel_binding=require"), "channel binding required")
	})

	t.Run("sslmode decides whether the source may be reached in the clear", func(t *testing.T) {
		assert.Equal(t, "f", psql(serve(t, source("prefer")), "plain", "", ""))
		assert.Contains(t, psql(serve(t, source("require")), "plain", "", ""), "pg_hba.conf rejects")
		assert.Contains(t, psql(serve(t, source("verify-full")), "plain", "", ""), "cannot reach its source")
	})

	t.Run("the proxy's certificate is not lent", func(t *testing.T) {
		certified := func(c *Config) { c.Source.TLSConfig.Certificates = []tls.Certificate{clientPair} }
		p := serve(t, source("require"), certified, presenting(&ownPair))
		assert.Contains(t, psql(p, "certified", "", ""), "asks for a client certificate")
		assert.Equal(t, "t", psql(p, "scram", password, ""))
		p = serve(t, strings.Replace(source("require"), "postgres@", "certified@", 1), certified)
		assert.Contains(t, psql(p, "certified", "", ""), "requires a valid client certificate")
	})

	t.Run("bulk data and cancel over direct TLS", func(t *testing.T) {
		p := serve(t, source("require"), presenting(&ownPair))
		conn := pgtest.Connect(t, fmt.Sprintf("postgres://postgres@%s/%s?sslmode=require&sslnegotiation=direct", p.address, db.Name))
		large := strings.Repeat("0123456789", 1<<20)
		assert.True(t, pgtest.Value[string](t, conn, "SELECT $1::text", large) == large)
		running := conn.PgConn().Exec(t.Context(), "SELECT /*wait*/ 1")
		eventually(t, &p.running, 1)
		require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
		assert.ErrorContains(t, running.Close(), queryCanceled)
	})
}

func TestProtocolVersions(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	direct, proxied := dial(t, db.Server.Address()).start(pgproto3.ProtocolVersion32, db), dial(t, p.address)
	for _, code := range []uint32{gssRequest, sslRequest} {
		proxied.send(packet(code, nil))
		answer := []byte{0}
		_, err := proxied.Read(answer)
		require.NoError(t, err)
		require.Equal(t, "N", string(answer))
	}
	proxied.start(pgproto3.ProtocolVersion32, db)
	require.Equal(t, direct.heard, proxied.heard)
	require.Len(t, proxied.key, len(direct.key))
	proxied.send(query("SELECT /*wait*/ 1"))
	eventually(t, &p.running, 1)
	proxied.cancel()
	proxied.until('Z')
	require.Contains(t, proxied.last(2), queryCanceled)
}

func TestOtherConnectionsPassThrough(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	other := pgtest.Connect(t, "postgres://postgres@"+p.address+"/postgres")
	require.Equal(t, "postgres", pgtest.Value[string](t, other, "SELECT /*echo*/ current_database()::text"))

	c := dial(t, p.address)
	c.say(encode(nil, &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "postgres", "database": db.Name, "replication": "database"},
	}))
	c.queries("SELECT /*echo*/ 1", "CREATE_REPLICATION_SLOT passing TEMPORARY LOGICAL pgoutput")
	c.send(query("START_REPLICATION SLOT passing LOGICAL 0/0 (proto_version '1', publication_names 'none')"))
	c.until('W')
	c.say(frame('c', ""))
	require.Equal(t, "CSTART_REPLICATION\x00", c.last(2))
	require.Zero(t, p.sessions.Load())

	_, err := pgconn.Connect(t.Context(), "postgres://postgres@"+p.address+"/missing")
	require.ErrorContains(t, err, `database "missing" does not exist`)
}

func TestSourceOnAUnixSocket(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, fmt.Sprintf("host=%s port=%d user=postgres dbname=%s", db.Server.Dir, db.Server.Port, db.Name))
	c := connect(t, p.address, db)
	c.queries("SELECT /*echo*/ inet_client_addr() IS NULL AND length('" + strings.Repeat("x", 1<<19) + "') > 0")
	require.Equal(t, "D\x00\x01\x00\x00\x00\x01t", c.last(3))
}

func TestStartupTimeout(t *testing.T) {
	p := serve(t, pgtest.New(t).URL, func(c *Config) { c.StartupTimeout = 50 * time.Millisecond })
	c := dial(t, p.address)
	c.send([]byte{0, 0})
	c.requireClosed()
}

func TestListenNamesTheAddressInUse(t *testing.T) {
	p := serve(t, pgtest.New(t).URL)
	_, err := Listen(Config{Listen: p.address, Logger: slog.New(slog.DiscardHandler)})
	require.ErrorContains(t, err, p.address)
}
