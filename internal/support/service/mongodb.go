package service

import (
	"context"
	"net"
	"syscall"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"tilemark/internal/node"
)

// MongoDB is the document store's program.
var MongoDB = node.Program{
	Name: "mongod", Privileges: node.SwitchUser,
	Source: "get it with `micromamba create -p DIR -c conda-forge mongodb`, and put DIR/bin on PATH, " +
		"or in an image with `tilemark image build --flavour full --add DIR`",
}

// MongoURL returns the URL of the server at an address. A write returns once it is in the journal.
func MongoURL(address, secret string) string {
	return URL("mongodb", address, secret, "?directConnection=true&w=1&journal=true")
}

const mongoConfig = `net: {bindIp: %q, port: %s, unixDomainSocket: {enabled: false}}
storage: {dbPath: data, wiredTiger: {engineConfig: {cacheSizeGB: %.2f}}}
security: {authorization: enabled}
systemLog: {quiet: true}
operationProfiling: {slowOpThresholdMs: 10000}
setParameter: {diagnosticDataCollectionEnabled: false}
`

// StartMongoDB starts a new, empty server.
func StartMongoDB(ctx context.Context, home Home) (*Service, error) {
	s, err := open(home, MongoDB)
	if err != nil {
		return nil, err
	}
	s.statistics = func(ctx context.Context) ([]byte, error) {
		status, err := adminCommand(ctx, MongoURL(home.Local(), home.Secret), bson.D{{Key: "serverStatus", Value: 1}})
		if err != nil {
			return nil, err
		}
		return bson.MarshalExtJSONIndent(status, false, false, "", "  ")
	}
	// The first user can be made only over loopback.
	hosts, loopback := home.Host, net.JoinHostPort("127.0.0.1", home.Port)
	if home.Local() != loopback {
		hosts += ",127.0.0.1"
	}
	return s.setUp(
		func() error { return s.detectVersion(ctx, MongoDB, "--version") },
		func() error { return s.mkdir("data") },
		func() error {
			cacheGiB := max(0.25, 0.4*float64(home.Memory)/float64(node.GiB))
			return s.writeConfig("mongod.conf", mongoConfig, hosts, home.Port, cacheGiB)
		},
		func() error {
			_, err := s.start(ctx, launch{
				program: MongoDB,
				args:    []string{"--config", "mongod.conf"},
				stop:    syscall.SIGKILL,
				ready:   "Waiting for connections",
			})
			return err
		},
		func() error {
			_, err := adminCommand(ctx, "mongodb://"+loopback+"/?directConnection=true", bson.D{
				{Key: "createUser", Value: User},
				{Key: "pwd", Value: home.Secret},
				{Key: "roles", Value: bson.A{"root"}},
			})
			return err
		})
}

func adminCommand(ctx context.Context, url string, command bson.D) (bson.Raw, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Disconnect(ctx) }() // the command's outcome is what matters
	return client.Database("admin").RunCommand(ctx, command).Raw()
}
