source common.sh
test -d "$1/docker"
install -D ../etc/registry_htpasswd /etc/registry/htpasswd
install ../etc/distribution.yml /etc/registry
install ../cri/registry /usr/bin
unit registry '/usr/bin/registry serve /etc/registry/distribution.yml'
systemctl start registry
