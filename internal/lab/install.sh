# Runs inside a booted host: gives it SSH host keys and makes it accept one login. Safe to repeat.
set -eu
umask 022
# The script of a killed run may still be going.
exec 9</etc/ssh
flock 9

for type in ed25519 ecdsa; do
	key=/etc/ssh/ssh_host_${type}_key
	[ -s "$key.pub" ] || { rm -f "$key" && ssh-keygen -q -N '' -f "$key" -t $type; }
done
key=/etc/ssh/ssh_host_rsa_key
[ -s $key.pub ] || { (umask 077 && printf '%s' "$RSA_HOST_KEY" >$key) && ssh-keygen -y -f $key >$key.pub; }

getent passwd | cut -d: -f1 | grep -qxF "$LOGIN" || useradd --badname --create-home --no-user-group "$LOGIN"
usermod --shell /bin/bash "$LOGIN"
printf '%s:%s\n' "$LOGIN" "${PASSWORD_HASH:-*}" | chpasswd --encrypted

home=$(getent passwd "$LOGIN" | cut -d: -f6)
install -d -m 700 -o "$LOGIN" "$home/.ssh"
printf '%s' "$AUTHORIZED_KEYS" >"$home/.ssh/authorized_keys"
chown "$LOGIN" "$home/.ssh/authorized_keys"

if [ -n "$PASSWORD_HASH" ]; then passwords=yes tag=PASSWD; else passwords=no tag=NOPASSWD; fi
rm -f /etc/sudoers.d/lab
if [ "$LOGIN" != root ]; then
	printf '#%s ALL=(ALL:ALL) %s: ALL\n' "$(id -u "$LOGIN")" $tag >/etc/sudoers.d/lab
	chmod 440 /etc/sudoers.d/lab
fi

printf 'Port %s\nPermitRootLogin yes\nPasswordAuthentication %s\n' "$PORT" $passwords >/etc/ssh/sshd_config.d/lab.conf
systemctl --quiet --root=/ enable ssh.service
systemctl restart ssh.service
