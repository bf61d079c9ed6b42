package main

import (
	"accelproxy/accelerator/cluster"
	"accelproxy/accelerator/cluster/warehouse"
	"accelproxy/internal/trino"
)

type clusterFlags struct {
	Trino          string `group:"Cluster" placeholder:"URL" help:"Trino and its Iceberg catalog, such as https://accelproxy@trino:8443/iceberg. Only distributed tables need it."`
	TrinoPassword  string `group:"Cluster" placeholder:"TEXT" help:"Its password. Prefer the variable: other users can read a command line."`
	TrinoCA        string `group:"Cluster" name:"trino-ca" placeholder:"FILE" help:"The authority that signed its certificate."`
	IcebergCatalog string `group:"Cluster" placeholder:"URL" help:"The PostgreSQL that holds Iceberg's JDBC catalog. It must not be the source."`
	Warehouse      string `group:"Cluster" placeholder:"PLACE" help:"Where the files go: a folder that Trino's machines share, or s3://BUCKET/PREFIX."`
	ClusterBuckets int    `group:"Cluster" default:"16" placeholder:"N" help:"How many parts a distribution key spreads a table over (${default}). Take a multiple of the workers."`
	S3Endpoint     string `group:"Cluster" name:"s3-endpoint" env:"ACCELPROXY_S3_ENDPOINT" placeholder:"URL" help:"The S3 server."`
	S3Region       string `group:"Cluster" name:"s3-region" env:"ACCELPROXY_S3_REGION" placeholder:"NAME" help:"Its region; by default us-east-1."`
	S3AccessKey    string `group:"Cluster" name:"s3-access-key" env:"ACCELPROXY_S3_ACCESS_KEY" placeholder:"TEXT" help:"Its access key."`
	S3SecretKey    string `group:"Cluster" name:"s3-secret-key" env:"ACCELPROXY_S3_SECRET_KEY" placeholder:"TEXT" help:"Its secret key. Prefer the variable."`
}

func (f clusterFlags) cluster() cluster.Config {
	return cluster.Config{
		Trino: trino.Config{URL: f.Trino, Password: f.TrinoPassword, CA: f.TrinoCA}, Catalog: f.IcebergCatalog, Buckets: f.ClusterBuckets,
		Warehouse: warehouse.Config{Location: f.Warehouse, Endpoint: f.S3Endpoint, Region: f.S3Region, AccessKey: f.S3AccessKey, SecretKey: f.S3SecretKey},
	}
}
