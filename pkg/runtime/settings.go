package runtime

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"path"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// StoreSettings leaves on a master the configuration that later steps give kubeadm. Nothing that runs there changes.
func (k *Kubeadm) StoreSettings(ctx context.Context, master *checker.Host) error {
	config, err := k.initConfig(master)
	if err != nil {
		return err
	}
	return remote.Agent{Conn: master.Conn}.Write(ctx,
		protocol.File{Path: initConfigPath, Mode: 0o600, Content: config},
		protocol.File{Path: "/root/.kube/config", LinkTo: AdminKubeconfig, OnlyIfAbsent: true})
}

// AddNames keeps the key, so that one file changes, and the API server takes it up with no restart.
func (k *Kubeadm) AddNames(ctx context.Context, master *checker.Host) error {
	file := path.Join(pki.Dir, "apiserver.crt")
	old, err := master.Conn.Output(ctx, "cat", file)
	if err != nil {
		return err
	}
	certificate, err := k.Access.Authority.Kubernetes.WithNames(old, k.Record.AltNames)
	if err != nil {
		return err
	}
	if err := (remote.Agent{Conn: master.Conn}).Write(ctx, protocol.File{Path: file, Mode: 0o644, Content: certificate}); err != nil {
		return err
	}
	if err := k.await(ctx, master, "the API server to show the new certificate", func(ctx context.Context) error { return k.showsNames(ctx, master) }); err != nil {
		return err
	}
	if err := k.StoreSettings(ctx, master); err != nil {
		return err
	}
	return k.phases(ctx, master, initConfigPath, "upload-config/kubeadm")
}

func (k *Kubeadm) showsNames(ctx context.Context, master *checker.Host) error {
	raw, err := master.Conn.DialContext(ctx, "tcp", netip.AddrPortFrom(master.IP, k.Cluster.APIPort).String())
	if err != nil {
		return err
	}
	conn := tls.Client(raw, &tls.Config{RootCAs: k.Access.Authority.Kubernetes.Pool(), ServerName: master.IP.String()})
	defer conn.Close()
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	if len(pki.Lacking(conn.ConnectionState().PeerCertificates[0], k.Record.AltNames)) > 0 {
		return errors.New("it still shows the old one")
	}
	return nil
}
