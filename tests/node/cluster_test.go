package node

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/kafkatest"
	"accelproxy/internal/testkit/nettest"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/testcert"
)

const anyPort = "127.0.0.1:0"

// cluster is a source, Kafka and a capture, for nodes to follow.
type cluster struct {
	*testing.T
	db        *pgtest.DB
	kafka     string
	authority testcert.Pair
	// toKafka and toSource are paths that can be cut. farSource is a URL by way of the second.
	toKafka, toSource *nettest.Relay
	farSource         string
}

func freeAddress(t *testing.T) string {
	address, err := kafkatest.FreeAddress()
	require.NoError(t, err)
	return address
}

func newCluster(t *testing.T, schema string) *cluster {
	c := &cluster{T: t, db: pgtest.New(t), kafka: freeAddress(t), authority: testcert.NewAuthority(t)}
	// Kafka tells its clients where to connect, so the relay needs a listener of its own.
	far := freeAddress(t)
	c.toKafka, c.toSource = nettest.Listen(t, anyPort, far), nettest.Listen(t, anyPort, c.db.Server.Address())
	c.farSource = strings.Replace(e2e.Service(t, c.db), c.db.Server.Address(), c.toSource.Address, 1)
	broker, err := kafkatest.Start(c.kafka, "FAR://"+far,
		fmt.Sprintf("advertised.listeners=PLAINTEXT://%s,FAR://%s", c.kafka, c.toKafka.Address),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,FAR:PLAINTEXT")
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	c.db.Exec(t, schema)
	e2e.Launch(t, "capture", "--source", c.db.ServiceURL(), "--kafka", c.kafka, "--tables", "public.*", "--data", t.TempDir())
	return c
}

func (c *cluster) identity(usage x509.ExtKeyUsage) []string {
	pair := c.authority.Issue(c, usage)
	return []string{"--node-ca", c.authority.CertFile, "--node-cert", pair.CertFile, "--node-key", pair.KeyFile}
}

// remote is a node, which need not be running.
type remote struct {
	*e2e.Process
	name, address string
	args          []string
}

func (c *cluster) node(name, tables, source, kafka string) *remote {
	address := freeAddress(c.T)
	return &remote{name: name, address: address, args: append([]string{"node", "--source", source, "--kafka", kafka,
		"--tables", tables, "--data", c.TempDir(), "--node-listen", address}, c.identity(x509.ExtKeyUsageServerAuth)...)}
}

func (r *remote) start(t *testing.T) { r.Process = e2e.Launch(t, r.args...) }

// front is a proxy, with a path of its own to each node.
type front struct {
	*e2e.Proxy
	t     *testing.T
	to    map[*remote]*nettest.Relay
	admin *pgx.Conn
}

func (c *cluster) proxy(nodes ...*remote) *front {
	f := &front{t: c.T, to: map[*remote]*nettest.Relay{}}
	var list []string
	for _, n := range nodes {
		f.to[n] = nettest.Listen(c, anyPort, n.address)
		list = append(list, n.name+"="+f.to[n].Address)
	}
	f.Proxy = e2e.Start(c, c.db, append(c.identity(x509.ExtKeyUsageClientAuth), "--nodes", strings.Join(list, ","))...)
	f.admin = pgtest.Connect(c, f.URL)
	return f
}

func (f *front) preferring(n *remote) e2e.Pair {
	pair := f.Pair(f.t)
	_, err := pair.Proxy.Exec(f.t.Context(), "SET CURRENT ACCELERATOR = "+n.name)
	require.NoError(f.t, err)
	return pair
}

func (f *front) awaitServing(nodes ...*remote) {
	for _, n := range nodes {
		served := func() int64 {
			return pgtest.Value[int64](f.t, f.admin, "SELECT served FROM accel.nodes WHERE name = $1", n.name)
		}
		before := served()
		f.Await(f.t, n.name+" serves", func() bool { return served() > before+10 })
	}
}
