package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// bootstrapRootfs leaves the container runtime and the kubelet to a sealos image's hooks.
func (s Setup) bootstrapRootfs(ctx context.Context, host *checker.Host, masters []netip.Addr, progress Progress) error {
	hook := func(name sealos.Hook) func() error { return func() error { return s.runHook(ctx, host, name) } }
	for _, step := range []func() error{
		func() error { return s.unpackHostImages(ctx, host, progress) },
		func() error { return s.check(ctx, host) },
		func() error { return s.SyncAgent(ctx, host, masters) },
		func() error { return s.startRegistry(ctx, host) },
		func() error { return s.prepareInit(ctx, host) },
		hook(sealos.InitCRI),
		hook(sealos.Init),
		hook(sealos.Auth),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	for _, service := range s.nodeServices(host) {
		if err := start(ctx, host, service); err != nil {
			return err
		}
	}
	return nil
}

// rootfsServices are the hooks' own units, which Slipway only keeps running.
func rootfsServices(rootfs *sealos.Image) (services []protocol.Start) {
	if strings.Contains(rootfs.CRISocket(), "containerd") {
		services = append(services, protocol.Start{Unit: protocol.ContainerdUnit, Digest: "rootfs", KeepRunning: true})
	}
	dropIn := textFile("/etc/systemd/system/kubelet.service.d/20-slipway.conf", embedded("kubelet-drop-in.conf"))
	return append(services, protocol.Start{Unit: protocol.KubeletUnit, Digest: digestOf("", dropIn), Files: []protocol.File{dropIn}, KeepRunning: true})
}

func hookKey(hook sealos.Hook) string { return "hook " + string(hook) }

func (s Setup) hookRequest(host *checker.Host, hook sealos.Hook) protocol.Once {
	script := func(hook sealos.Hook) protocol.Script {
		return protocol.Script{
			Name: fmt.Sprintf("the %s hook", hook), Dir: path.Join(sealos.RootfsDir(s.Record.Name), "scripts"),
			Shell: hook.Shell(s.HostImages(host)), Env: s.environment(host, *s.rootfs(host)), Limit: s.ScriptLimit,
		}
	}
	request := protocol.Once{Key: hookKey(hook), Script: script(hook)}
	if undo := script(hook.UndoneBy()); undo.Shell != "" {
		request.Undo = &undo
	}
	return request
}

func (s Setup) runHook(ctx context.Context, host *checker.Host, hook sealos.Hook) error {
	return once(host, hookKey(hook), func(agent remote.Agent) error { return agent.Once(ctx, s.hookRequest(host, hook)) })
}

// check runs again whenever the files were unpacked again, as it may edit them.
func (s Setup) check(ctx context.Context, host *checker.Host) error {
	if done(host, hookKey(sealos.Init)) {
		return nil
	}
	request := s.hookRequest(host, sealos.Check)
	request.Key = protocol.Revision(request.Key, s.revision(host, s.HostImages(host)))
	return once(host, request.Key, func(agent remote.Agent) error { return agent.Once(ctx, request) })
}

// Registry is the one that the rootfs runs, as the last image that describes it does. It is nil if there is none.
func (s Setup) Registry(ctx context.Context, host *checker.Host) (*sealos.Registry, error) {
	for _, pinned := range slices.Backward(s.HostImages(host)) {
		edited, err := s.Edit(ctx, host, pinned)
		if err != nil {
			return nil, err
		}
		if _, describes := edited.Read(sealos.RegistrySettings); describes || pinned.Type == sealos.Rootfs {
			return pinned.Registry(edited)
		}
	}
	return nil, nil
}

// startRegistry runs one on every master, so that no single loss stops a pull.
func (s Setup) startRegistry(ctx context.Context, host *checker.Host) error {
	if host.Role != clusterfile.Master || s.Record.Registry == nil || done(host, hookKey(sealos.InitRegistry)) {
		return nil
	}
	registry, err := s.Registry(ctx, host)
	if err != nil {
		return err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(registry.Password), bcrypt.DefaultCost)
	if err != nil {
		return fmt.Errorf("the registry's password: %w", err)
	}
	login := protocol.File{Path: path.Join(sealos.RootfsDir(s.Record.Name), "etc/registry_htpasswd"), Mode: 0o600, Content: fmt.Appendf(nil, "%s:%s\n", registry.Username, hash)}
	if err := (remote.Agent{Conn: host.Conn}).Write(ctx, login, protocol.File{Path: registry.Data, LinkTo: s.registryStorage()}); err != nil {
		return err
	}
	return s.runHook(ctx, host, sealos.InitRegistry)
}

// prepareInit waits for the registry, from which init pulls the pause image.
func (s Setup) prepareInit(ctx context.Context, host *checker.Host) error {
	if done(host, hookKey(sealos.Init)) {
		return nil
	}
	if err := s.writeRootfsFiles(ctx, host); err != nil || s.Record.Registry == nil {
		return err
	}
	address := net.JoinHostPort(s.Record.Registry.Name, fmt.Sprint(s.Record.Registry.Port))
	return s.Wait.For(ctx, "the registry at "+address, func(ctx context.Context) error {
		conn, err := host.Conn.DialContext(ctx, "tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// writeRootfsFiles writes those that sealos would put outside the rootfs directory, and makes a BIN_DIR's programs found.
func (s Setup) writeRootfsFiles(ctx context.Context, host *checker.Host) error {
	rootfs := *s.rootfs(host)
	edited, err := s.Edit(ctx, host, rootfs)
	if err != nil {
		return err
	}
	var files []protocol.File
	if policy, found := edited.Read(sealos.AuditPolicy); found && host.Role == clusterfile.Master {
		files = append(files, protocol.File{Path: sealos.AuditPolicyPath, Mode: 0o644, Content: policy, OnlyIfAbsent: true})
	}
	dir := path.Clean(cmp.Or(s.environment(host, rootfs).Get("BIN_DIR"), "/usr/bin"))
	if !slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"}, dir) {
		for _, program := range []string{"kubeadm", "kubelet", "kubectl", "crictl"} {
			files = append(files, protocol.File{Path: "/usr/local/bin/" + program, LinkTo: path.Join(dir, program)})
		}
	}
	return remote.Agent{Conn: host.Conn}.Write(ctx, files...)
}
