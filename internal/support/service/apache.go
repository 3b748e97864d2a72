package service

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"tilemark/internal/node"
)

// Apache is the web server httpd.
var Apache = WebServer{
	Program: node.Program{Name: "apache2", Packages: "apache2-bin", Privileges: node.SwitchUser},
	version: "-v", status: "/status?auto", reload: syscall.SIGUSR1, ready: "resuming normal operations",
	args:      func(dir string) []string { return []string{"-d", dir, "-f", "httpd.conf", "-DFOREGROUND"} },
	configure: configureApache,
}

var apacheModules = []string{
	"mpm_event", "authz_core", "ssl", "socache_shmcb", "http2", "proxy", "proxy_http", "proxy_balancer",
	"lbmethod_byrequests", "slotmem_shm", "cache", "cache_disk", "status",
}

const apacheFolder = "/usr/lib/apache2/modules"

func configureApache(w *Web) error {
	if _, err := os.Stat(filepath.Join(apacheFolder, "mod_http2.so")); err != nil {
		return errors.New("the modules of Apache httpd are not in " + apacheFolder)
	}
	// Under HTTP/2 each request that waits for an application server holds one thread, and its connection another.
	threads := 64 + 3*w.users/2/w.home.CPUs
	// After each reload the old processes stay until their last poll has ended.
	generations := 8 + 2*w.most
	modules := lines("LoadModule %[2]s_module "+apacheFolder+"/mod_%[2]s.so", apacheModules)
	return w.writeConfig("httpd.conf", apacheConfig, modules,
		w.home.CPUs, generations*w.home.CPUs, threads, threads*w.home.CPUs, 2*threads,
		net.JoinHostPort(w.home.Host, w.home.Port), w.statusPort, w.path("cache"), w.home.Port, certificateFile,
		lines("    BalancerMember http://%[2]s connectiontimeout=1 retry=5 ttl=30 max=20000", w.upstreams))
}

// Locks and shared memory are of kinds that end with the server.
// Its log goes through cat, since it cannot open our output by name.
const apacheConfig = `%sServerName site
DefaultRuntimeDir .
PidFile httpd.pid
ErrorLog "|/bin/cat"
LogLevel warn
Mutex pthread default
StartServers %[2]d
ServerLimit %[3]d
ThreadLimit %[4]d
ThreadsPerChild %[4]d
MaxRequestWorkers %[5]d
MinSpareThreads 1
MaxSpareThreads %[5]d
ThreadStackSize 524288
H2MaxWorkers %[6]d
ListenBacklog 8192
KeepAliveTimeout 600
MaxKeepAliveRequests 0
Timeout 120
Listen %[7]s https
Listen 127.0.0.1:%[8]s
CacheRoot %[9]q
CacheMaxFileSize 16000000
<VirtualHost *:%[10]s>
  Protocols h2 http/1.1
  SSLEngine on
  SSLProtocol TLSv1.3
  SSLCertificateFile %[11]s
  CacheEnable disk /images/
  CacheEnable disk /assets/
  CacheIgnoreNoLastMod on
  CacheHeader on
  <Proxy balancer://application>
%[12]s  </Proxy>
  ProxyPass / balancer://application/ nocanon growth=100
</VirtualHost>
<VirtualHost 127.0.0.1:%[8]s>
  <Location /status>
    SetHandler server-status
  </Location>
</VirtualHost>
`
