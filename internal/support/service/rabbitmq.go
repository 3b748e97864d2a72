package service

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"syscall"

	"tilemark/internal/node"
	"tilemark/internal/support/port"
)

// We run the programs in this folder, since Debian's wrappers on PATH switch to the system's user and folders.
const rabbitFolder = "/usr/lib/rabbitmq/bin"

// RabbitMQ is the message broker's program.
var RabbitMQ = node.Program{
	Name:       "rabbitmq-server",
	Packages:   "rabbitmq-server",
	Folder:     rabbitFolder,
	Privileges: node.SwitchUser,
}

var (
	rabbitControl = node.Program{Name: "rabbitmqctl", Packages: "rabbitmq-server", Folder: rabbitFolder}
	portMapper    = node.Program{Name: "epmd", Packages: "erlang-base"}
	rabbitBanner  = regexp.MustCompile(`RabbitMQ \d\S+`)
)

// RabbitURL returns the URL of the server at an address.
// Without heartbeats, a starved client is not taken for a dead one.
func RabbitURL(address, secret string) string { return URL("amqp", address, secret, "?heartbeat=0") }

const rabbitConfig = `listeners.tcp.1 = %s:%s
default_user = %s
default_pass = %s
heartbeat = 0
handshake_timeout = 120000
vm_memory_high_watermark.absolute = %d
log.console = true
log.file = false
`

// StartRabbitMQ starts a new server, with a port mapper of its own, since Erlang would use or start the system's.
func StartRabbitMQ(ctx context.Context, home Home) (*Service, error) {
	mapper, err := port.Reserve()
	distribution, otherErr := port.Reserve()
	s, openErr := open(home, RabbitMQ)
	if err := cmp.Or(err, otherErr, openErr); err != nil {
		return nil, err
	}
	env := []string{
		"ERL_EPMD_PORT=" + mapper,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"RABBITMQ_DIST_PORT=" + distribution,
		"RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_CONF_ENV_FILE=" + s.path("none"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + s.path("none.config"),
		"RABBITMQ_CONFIG_FILES=" + s.path("none.d"),
		"RABBITMQ_CONFIG_FILE=" + s.path("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.path("plugins"),
		"RABBITMQ_MNESIA_BASE=" + s.path("data"),
		"RABBITMQ_LOG_BASE=" + home.Dir,
		"ERL_MAX_PORTS=65536",
		// Erlang's schedulers would spin while they wait, which is not work.
		fmt.Sprintf("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S %d:%[1]d +sbwt none +sbwtdcpu none +sbwtdio none +stbt u "+
			"-kernel inet_dist_use_interface {127,0,0,1}", home.CPUs),
		"RUNNING_UNDER_SYSTEMD=1", // so that the script becomes the server
	}
	s.statistics = func(ctx context.Context) ([]byte, error) {
		return s.run(ctx, launch{program: rabbitControl, env: env, args: []string{
			"list_queues", "name", "durable", "consumers", "messages", "messages_unacknowledged", "memory",
		}})
	}
	return s.setUp(
		func() error {
			memoryLimit := int64(home.Memory * 6 / 10)
			return s.writeConfig("rabbitmq.conf", rabbitConfig, home.Host, home.Port, User, home.Secret, memoryLimit)
		},
		func() error {
			_, err := s.start(ctx, launch{
				program: portMapper,
				args:    []string{"-d", "-port", mapper, "-address", "127.0.0.1"},
				stop:    syscall.SIGKILL,
				ready:   "epmd running",
			})
			return err
		},
		func() error {
			process, err := s.start(ctx, launch{
				program: RabbitMQ,
				env:     env,
				stop:    syscall.SIGKILL,
				ready:   "Server startup complete",
			})
			if err == nil {
				s.recordVersion(RabbitMQ.Name, rabbitBanner.Find(process.Output()))
			}
			return err
		})
}
