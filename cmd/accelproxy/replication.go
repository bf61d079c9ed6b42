package main

import (
	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/incremental"
)

// replicationFlags are shared by the commands that talk to the source, so that one file configures them all.
type replicationFlags struct {
	Source         string   `group:"Source" required:"" placeholder:"URL" help:"The PostgreSQL database. Its role replicates; clients log in as themselves."`
	Tables         []string `group:"Source" reload:"" sep:"none" placeholder:"PATTERN,..." help:"The tables to accelerate, as schema.table patterns; *.* is every user table."`
	ExcludeColumns []string `group:"Source" sep:"none" placeholder:"PATTERN,..." help:"Columns never to copy, as schema.table.column patterns."`
	Data           string   `group:"Source" default:"accelproxy-data" type:"path" placeholder:"DIR" help:"The folder for the copy and the stored choices (${default})."`

	ReplicationName  string       `group:"Replication" placeholder:"NAME" help:"Names the publication and the slot. Each independent copy of a database needs its own."`
	MaxRetainedWAL   config.Bytes `group:"Replication" name:"max-retained-wal" default:"16GiB" help:"Past this much retained WAL, give up the slot and reload later."`
	UnboundedSlot    bool         `group:"Replication" help:"Keep a permanent slot although max_slot_wal_keep_size is -1. It can fill the source's disk while accelproxy is stopped."`
	CopyParallelism  int          `group:"Replication" default:"2" help:"The most COPY statements at once during a load."`
	CopyRate         config.Bytes `group:"Replication" placeholder:"SIZE" help:"The most bytes a second that loads read from the source."`
	PublishUnguarded bool         `group:"Replication" help:"Publish tables without the event trigger. A table that loses its key then refuses updates."`
	AssignIdentity   bool         `group:"Replication" help:"Give each chosen table without a replica identity, now and later, a usable unique index as one, else FULL."`

	Kafka         []string `group:"Kafka" placeholder:"HOST:PORT" help:"Carry the changes over these brokers."`
	KafkaTopic    string   `group:"Kafka" placeholder:"NAME" help:"The topic; by default it is named after the slot and the source."`
	KafkaTLS      bool     `group:"Kafka" name:"kafka-tls" help:"Use TLS. Any of the three files implies it."`
	KafkaCA       string   `group:"Kafka" name:"kafka-ca" placeholder:"FILE" help:"The authority that signed the brokers' certificates."`
	KafkaCert     string   `group:"Kafka" placeholder:"FILE" help:"Our certificate."`
	KafkaKey      string   `group:"Kafka" placeholder:"FILE" help:"Its key."`
	KafkaSASL     string   `group:"Kafka" name:"kafka-sasl" placeholder:"NAME" help:"plain, scram-sha-256 or scram-sha-512."`
	KafkaUser     string   `group:"Kafka" placeholder:"NAME" help:"The SASL user."`
	KafkaPassword string   `group:"Kafka" placeholder:"TEXT" help:"The SASL password. Prefer the variable: other users can read a command line."`
}

func (f replicationFlags) replication() incremental.Config {
	return incremental.Config{
		Source: f.Source, DataDir: f.Data, Name: f.ReplicationName, Tables: f.Tables, ExcludeColumns: f.ExcludeColumns,
		MaxRetainedWAL: int64(f.MaxRetainedWAL), CopyParallelism: f.CopyParallelism, CopyBytesPerSecond: int64(f.CopyRate),
		PublishUnguarded: f.PublishUnguarded, AssignIdentity: f.AssignIdentity, UnboundedSlot: f.UnboundedSlot,
		Kafka: incremental.Kafka{
			Brokers: f.Kafka, Topic: f.KafkaTopic, TLS: f.KafkaTLS, CAFile: f.KafkaCA, CertFile: f.KafkaCert, KeyFile: f.KafkaKey,
			SASL: f.KafkaSASL, User: f.KafkaUser, Password: f.KafkaPassword,
		},
	}
}
