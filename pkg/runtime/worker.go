package runtime

import (
	"context"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const (
	tokenValidity = 30 * time.Minute
	cleanUpLimit  = 10 * time.Second
)

// JoinWorker gives the worker a token of its own, which ends with the join.
func (k *Kubeadm) JoinWorker(ctx context.Context, worker, via *checker.Host) error {
	api, err := k.Access.API(via)
	if err != nil {
		return err
	}
	// kubeadm refuses to join a node again, and one that is Ready has all that a join gives.
	if node, err := api.Node(ctx, worker.Facts.NodeName()); err == nil && node.Ready && node.IP == worker.IP {
		return nil
	}
	token, err := api.CreateJoinToken(ctx, tokenValidity)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
		defer cancel()
		_ = api.DeleteJoinToken(ctx, token) // it expires anyway
	}()
	if err := k.writeJoinFiles(ctx, worker, token.Value()); err != nil {
		return err
	}
	if err := change(ctx, worker, "kubeadm", "join", "--config", joinConfigPath); err != nil {
		return k.explained(ctx, worker, "", err)
	}
	if err := change(ctx, worker, "rm", "-f", discoveryPath); err != nil {
		return err
	}
	return k.awaitNode(ctx, worker, api)
}

func (k *Kubeadm) writeJoinFiles(ctx context.Context, worker *checker.Host, token string) error {
	const name = "join"
	discovery, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + k.endpoint(), CertificateAuthorityData: k.Access.Authority.Kubernetes.Public}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	config, err := k.joinConfig(worker)
	if err != nil {
		return err
	}
	return remote.Agent{Conn: worker.Conn}.Write(ctx,
		protocol.File{Path: discoveryPath, Mode: 0o600, Content: discovery},
		protocol.File{Path: joinConfigPath, Mode: 0o600, Content: config})
}
