source common.sh
systemctl disable --now registry
rm -rf /etc/systemd/system/registry.service /etc/registry /usr/bin/registry "$registryData"
