package frontend

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/frontend/hba"
	"accelproxy/frontend/link"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

// guarded is a source whose pg_hba.conf a test rewrites.
type guarded struct {
	*pgtest.DB
	admin *pgconn.PgConn
}

// judgeBy returns once the source applies the rules. The service roles, sees and blind, can always log in.
func (g guarded) judgeBy(t *testing.T, rules ...string) {
	text := "local all sees,blind trust\nhost all sees,blind 127.0.0.1/32 trust\n" + strings.Join(rules, "\n")
	require.NoError(t, os.WriteFile(filepath.Join(g.Server.Data, "pg_hba.conf"), []byte(text), 0o600))
	loaded := func(sql string) string {
		return string(g.admin.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read().Rows[0][0])
	}
	// The postmaster signals its backends just before it reads the file, and takes no connection in between.
	for before := loaded("SELECT pg_conf_load_time(), pg_reload_conf()"); loaded("SELECT pg_conf_load_time()") == before; {
	}
}

func (g guarded) overTCP(role string) string {
	return fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, g.Server.Address(), g.Name)
}

func (g guarded) overSocket(role string) string {
	return fmt.Sprintf("host=%s port=%d user=%s dbname=%s", g.Server.Dir, g.Server.Port, role, g.Name)
}

// attempt logs in from an address, after sending first, and returns "ok" or the error.
func (g guarded) attempt(t *testing.T, address, from, options, first string) string {
	host, port, _ := net.SplitHostPort(address)
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=%s port=%s dbname=%s sslmode=disable password=secret %s", host, port, g.Name, options))
	require.NoError(t, err)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).DialContext(ctx, network, address)
		if err == nil {
			_, err = socket.Write([]byte(first))
		}
		return socket, err
	}
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		_, message, _ := strings.Cut(err.Error(), "FATAL: ")
		return message
	}
	require.NoError(t, conn.Close(t.Context()))
	return "ok"
}

func ruledBy(t *testing.T, rules ...string) func(*Config) {
	path := filepath.Join(t.TempDir(), "hba.conf")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(rules, "\n")), 0o600))
	read, err := hba.ReadFile(path)
	require.NoError(t, err)
	return func(c *Config) { c.HBA = read }
}

func TestAccess(t *testing.T) {
	pair, certPEM, keyPEM := certificate(t, "localhost")
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"ssl": "on"}, Files: map[string][]byte{"server.crt": certPEM, "server.key": keyPEM}})
	me, err := user.Current()
	require.NoError(t, err)
	db.Exec(t, "CREATE USER sees; GRANT EXECUTE ON FUNCTION pg_hba_file_rules() TO sees; CREATE USER blind",
		"CREATE ROLE staff; CREATE ROLE team IN ROLE staff; CREATE USER ann PASSWORD 'secret' IN ROLE team; CREATE USER boss SUPERUSER PASSWORD 'secret'",
		fmt.Sprintf(`DO $$ BEGIN CREATE USER "%s"; EXCEPTION WHEN duplicate_object THEN END $$`, me.Username))
	g := guarded{db, db.Connect(t).PgConn()}
	local := func(p *proxy, role string) string { return g.attempt(t, p.address, "127.0.0.1", "user="+role, "") }

	t.Run("a client is judged as the source would judge it", func(t *testing.T) {
		p := serve(t, g.overTCP("sees"), presenting(&pair))
		for _, rules := range [][]string{
			{"host all all 127.0.0.2/32 reject", "hostssl all all 127.0.0.3/32 scram-sha-256", "host all +staff 127.0.0.4/32 md5", "host replication ann 127.0.0.5/32 md5"},
			{"host all boss 127.0.0.2/31 md5", "hostnossl all all 127.0.0.0/29 reject", "host replication all 127.0.0.5/32 reject"},
		} {
			g.judgeBy(t, append([]string{"host all,replication all 127.0.0.1/32 scram-sha-256"}, rules...)...)
			for _, from := range []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"} {
				for _, options := range []string{"user=ann", "user=boss", "user=ann sslmode=require", "user=boss replication=yes", "user=boss replication=database"} {
					assert.Equal(t, g.attempt(t, db.Server.Address(), from, options, ""), g.attempt(t, p.address, from, options, ""), "%s from %s", options, from)
				}
			}
		}
	})

	t.Run("a proxy without a certificate says why hostssl cannot match", func(t *testing.T) {
		g.judgeBy(t, "hostssl all all 127.0.0.1/32 scram-sha-256")
		_, err := pgconn.Connect(t.Context(), fmt.Sprintf("postgres://ann:secret@%s/%s?sslmode=disable", serve(t, g.overTCP("sees")).address, g.Name))
		var refusal *pgconn.PgError
		require.ErrorAs(t, err, &refusal)
		assert.Contains(t, refusal.Hint, "--tls-cert")
	})

	t.Run("peer is not lent", func(t *testing.T) {
		for _, tcp := range []string{"scram-sha-256", "trust"} {
			g.judgeBy(t, "local all all peer", "host all all 127.0.0.1/32 "+tcp)
			for _, service := range []string{"sees", "blind"} {
				assert.Contains(t, local(serve(t, g.overSocket(service)), me.Username), "28000")
				assert.Contains(t, local(serve(t, g.overSocket(service), ruledBy(t, "host all all all trust")), me.Username), "does not lend")
			}
		}
	})

	t.Run("trust on the socket serves only where TCP has it too", func(t *testing.T) {
		p := serve(t, g.overSocket("sees"))
		g.judgeBy(t, "local all all trust", "host all ann 127.0.0.1/32 trust", "host all all 127.0.0.1/32 scram-sha-256")
		assert.Equal(t, "ok", local(p, "ann"))
		assert.Contains(t, local(p, "boss"), "asks this client for scram-sha-256")
		assert.Contains(t, local(serve(t, g.overSocket("blind")), "boss"), "does not lend")
		g.judgeBy(t, "local all all scram-sha-256", "host all all 127.0.0.1/32 scram-sha-256")
		assert.Equal(t, "ok", local(p, "boss"))
		assert.Equal(t, "ok", local(serve(t, g.overSocket("blind")), "boss"))
	})

	t.Run("the proxy's rule does not stand in for a stricter one", func(t *testing.T) {
		p := serve(t, g.overTCP("sees"))
		g.judgeBy(t, "host all ann 127.0.0.1/32 trust", "host all all 127.0.0.1/32 password", "host all all 127.0.0.2/32 radius radiusservers=127.0.0.1 radiussecrets=unused",
			"host all all 127.0.0.3/32 scram-sha-256", "host all all 127.0.0.4/32 ident")
		for _, from := range []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"} {
			for _, role := range []string{"ann", "boss"} {
				assert.Contains(t, g.attempt(t, p.address, from, "user="+role, ""), "pg_hba.conf asks", "%s from %s", role, from)
			}
		}
	})

	t.Run("without rules, an ident server makes trust doubtful", func(t *testing.T) {
		g.judgeBy(t, "host all all 127.0.0.1/32 trust")
		ident, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func(port uint64) { identPort = port }(identPort)
		identPort = uint64(ident.Addr().(*net.TCPAddr).Port)
		p := serve(t, g.overTCP("blind"))
		assert.Contains(t, local(p, "ann"), "ident server")
		assert.Equal(t, "ok", local(serve(t, g.overTCP("sees")), "ann"))
		require.NoError(t, ident.Close())
		assert.Equal(t, "ok", local(p, "ann"))
	})

	t.Run("a file with an error leaves the source's rules as they were", func(t *testing.T) {
		p := serve(t, g.overTCP("sees"))
		for _, rules := range []string{"host all all 127.0.0.1/32 trust", "host all all all trust\nnonsense"} {
			g.judgeBy(t, rules)
			assert.Contains(t, g.attempt(t, p.address, "127.0.0.2", "user=ann", ""), "no pg_hba.conf entry")
			assert.Equal(t, "ok", local(p, "ann"))
		}
	})

	t.Run("a source that sees another address judges loopback clients itself", func(t *testing.T) {
		g.judgeBy(t, "hostssl all all all scram-sha-256")
		p := serve(t, g.overTCP("sees"))
		l := &login{server: p.server, settings: p.server.settings.Load(), client: link.New(nil), source: p.server.source.State(t.Context()),
			address: netip.MustParseAddr("127.0.0.1"), options: map[string]string{"user": "ann"}}
		require.ErrorContains(t, l.authorize(t.Context()), "no pg_hba.conf entry")
		l.source.Proxy = netip.MustParseAddr("192.0.2.1")
		require.NoError(t, l.authorize(t.Context()))
		l.address = netip.MustParseAddr("192.0.2.2")
		require.ErrorContains(t, l.authorize(t.Context()), "no pg_hba.conf entry")
	})

	balancer := func(c *Config) { c.Balancers = []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")} }
	t.Run("only a named balancer says who the client is", func(t *testing.T) {
		g.judgeBy(t, "host all all 127.0.0.1/32 scram-sha-256")
		p := serve(t, g.overTCP("blind"), balancer, presenting(&pair), ruledBy(t, "host all all 192.0.2.0/24 md5", "host all all 2001:db8::/32 md5"))
		header := func(version byte, address string) string {
			end := net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(address), 4000))
			data, err := proxyproto.HeaderProxyFromAddrs(version, end, end).Format()
			require.NoError(t, err)
			return string(data)
		}
		for _, version := range []byte{1, 2} {
			for _, options := range []string{"user=ann", "user=ann sslmode=require sslnegotiation=direct"} {
				assert.Equal(t, "ok", g.attempt(t, p.address, "127.0.0.2", options, header(version, "192.0.2.9")))
				assert.Equal(t, "ok", g.attempt(t, p.address, "127.0.0.2", options, header(version, "2001:db8::9")))
			}
			assert.Contains(t, g.attempt(t, p.address, "127.0.0.2", "user=ann", header(version, "198.51.100.9")), `entry for host "198.51.100.9"`)
			assert.NotEqual(t, "ok", g.attempt(t, p.address, "127.0.0.3", "user=ann", header(version, "192.0.2.9")))
		}
		assert.Contains(t, g.attempt(t, p.address, "127.0.0.2", "user=ann", "PROXY UNKNOWN\r\n"), `entry for host "127.0.0.2"`)
		assert.NotEqual(t, "ok", g.attempt(t, p.address, "127.0.0.2", "user=ann", ""))
	})

	t.Run("other machines need rules, and new rules apply to new clients", func(t *testing.T) {
		g.judgeBy(t, "host all all 127.0.0.1/32 scram-sha-256")
		p := serve(t, g.overTCP("blind"))
		config := Config{Source: p.server.config.Source, Listener: facing{mustListen(t)}}
		_, err := Listen(config)
		require.ErrorContains(t, err, `pg_hba_file_rules() TO "blind"`)
		balancer(&config)
		require.ErrorContains(t, p.server.Reconfigure(config.Settings), "--hba")
		assert.Equal(t, "ok", g.attempt(t, p.address, "127.0.0.2", "user=ann", ""))
		config.Balancers = nil
		ruledBy(t, "host all all all reject")(&config)
		require.NoError(t, p.server.Reconfigure(config.Settings))
		assert.Contains(t, local(p, "ann"), "rejects connection")
	})
}

// facing claims to listen beyond loopback.
type facing struct{ net.Listener }

func (facing) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func mustListen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func TestAProxyHeaderMayComeInPieces(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		for _, b := range []byte("PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nrest\n") {
			_, _ = far.Write([]byte{b})
		}
	}()
	header, err := readProxyHeader(near)
	require.NoError(t, err)
	rest, _ := bufio.NewReader(near).ReadString('\n')
	require.Equal(t, []string{"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", "rest\n"}, []string{string(header), rest})
}

func TestOpenToAll(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "socket")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "s")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	for modes, want := range map[[2]os.FileMode]bool{{0o755, 0o777}: true, {0o750, 0o777}: false, {0o755, 0o770}: false} {
		require.NoError(t, os.Chmod(dir, modes[0]))
		require.NoError(t, os.Chmod(path, modes[1]))
		assert.Equal(t, want, openToAll(path), modes)
	}
}
