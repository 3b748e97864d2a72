package service

import (
	"net"
	"syscall"

	"tilemark/internal/node"
)

// Nginx is a web server.
var Nginx = WebServer{
	Program: node.Program{Name: "nginx", Packages: "nginx", Privileges: node.SwitchUser},
	version: "-v", status: "/", reload: syscall.SIGHUP, ready: "start worker processes",
	args: func(dir string) []string { return []string{"-p", dir + "/", "-c", "nginx.conf", "-e", "stderr"} },
	configure: func(w *Web) error {
		// Each user has a connection, and about two requests waiting at an application server.
		connections := min(descriptors(), 1024+5*w.users)
		// One pause can make nginx take every server for dead.
		// So each server is also listed as a backup, and a pause does not become an outage.
		servers := lines("    server %[2]s fail_timeout=5s;", w.upstreams) +
			lines("    server %[2]s backup max_fails=0;", w.upstreams)
		return w.writeConfig("nginx.conf", nginxConfig, w.home.CPUs, connections, servers, 64+w.users/4,
			net.JoinHostPort(w.home.Host, w.home.Port), certificateFile, w.statusPort)
	},
}

// A request that an application server may have seen goes to another only if it is a GET.
const nginxConfig = `daemon off;
pid nginx.pid;
error_log stderr notice;
worker_processes %d;
events { worker_connections %d; }
http {
  access_log off;
  error_log stderr error;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path unused;
  uwsgi_temp_path unused;
  scgi_temp_path unused;
  proxy_cache_path cache levels=1:2 keys_zone=files:32m max_size=2g use_temp_path=off;
  upstream application {
%s    keepalive %d;
    keepalive_requests 1000000;
  }
  server {
    listen %s ssl http2 backlog=8192;
    ssl_certificate %s;
    ssl_certificate_key %[6]s;
    ssl_protocols TLSv1.3;
    keepalive_requests 1000000;
    keepalive_timeout 10m;
    client_max_body_size 16m;
    client_body_buffer_size 64k;
    proxy_http_version 1.1;
    proxy_set_header Connection "";
    proxy_connect_timeout 1s;
    proxy_read_timeout 2m;
    proxy_buffers 16 16k;
    location / { proxy_pass http://application; }
    location ~ ^/(images|assets)/ {
      proxy_pass http://application;
      proxy_cache files;
      add_header X-Cache $upstream_cache_status;
    }
  }
  server {
    listen 127.0.0.1:%[7]s;
    location / { stub_status; }
  }
}
`
