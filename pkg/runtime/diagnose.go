package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/redact"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const (
	crashCheckInterval = 4 * time.Second
	// crashLimit allows for a component that exits once or twice because another is not up yet.
	crashLimit = 3
	logLines   = "15"
)

// components are in the order in which each needs the one before.
var components = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns"}

// await waits for something that the host's kubelet should bring about. It gives up early
// on a component that keeps crashing, and a failure carries the log that explains it.
func (k *Kubeadm) await(ctx context.Context, host *checker.Host, what string, holds func(context.Context) error) error {
	return k.awaitFrom(ctx, host, "", what, holds)
}

// awaitFrom is await for what depends on one component, whose log explains a failure even while it runs.
func (k *Kubeadm) awaitFrom(ctx context.Context, host *checker.Host, suspect, what string, holds func(context.Context) error) error {
	watch := crashWatch{host: host, checked: time.Now()}
	err := k.Wait.For(ctx, what, func(ctx context.Context) error {
		err := holds(ctx)
		if err == nil {
			return nil
		}
		if name := watch.crashing(ctx); name != "" {
			return wait.GiveUp(fmt.Errorf("%s keeps exiting", name))
		}
		return err
	})
	return k.explained(ctx, host, suspect, err)
}

func (k *Kubeadm) explained(ctx context.Context, host *checker.Host, suspect string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w\n%s", err, k.diagnose(ctx, host, suspect))
}

// diagnose prefers the first component that is the suspect or has exited, and otherwise gives the kubelet's log.
func (k *Kubeadm) diagnose(ctx context.Context, host *checker.Host, suspect string) string {
	source, command := "the kubelet", []string{"journalctl", "--no-pager", "--output=cat", "--lines", logLines, "--unit", protocol.KubeletUnit}
	latest, _ := latestContainers(ctx, host)
	for _, name := range slices.Backward(components) {
		if container, ok := latest[name]; ok && (name == suspect || container.State == "CONTAINER_EXITED") {
			source, command = name, ssh.Script(`crictl logs --tail "$1" "$2" 2>&1`, logLines, container.ID)
		}
	}
	log, err := host.Conn.Output(ctx, command...)
	if err != nil {
		return fmt.Sprintf("the log of %s cannot be read: %v", source, err)
	}
	return fmt.Sprintf("the log of %s ends:\n%s", source, redact.Text(strings.TrimSpace(string(log))))
}

type container struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	CreatedAt int64  `json:"createdAt,string"`
	Metadata  struct {
		Name string `json:"name"`
	} `json:"metadata"`
}

// latestContainers returns the newest container of each name in kube-system.
func latestContainers(ctx context.Context, host *checker.Host) (map[string]container, error) {
	output, err := host.Conn.Output(ctx, "crictl", "ps", "--all", "--output=json", "--label=io.kubernetes.pod.namespace=kube-system")
	if err != nil {
		return nil, err
	}
	var list struct {
		Containers []container `json:"containers"`
	}
	if err := json.Unmarshal(output, &list); err != nil {
		return nil, err
	}
	latest := map[string]container{}
	for _, c := range list.Containers {
		if c.CreatedAt > latest[c.Metadata.Name].CreatedAt {
			latest[c.Metadata.Name] = c
		}
	}
	return latest, nil
}

// crashWatch counts only the exits that it sees, not those of an earlier run.
type crashWatch struct {
	host          *checker.Host
	checked       time.Time
	exited        map[string][]string
	firstRestarts int
}

func (w *crashWatch) crashing(ctx context.Context) string {
	if time.Since(w.checked) < crashCheckInterval {
		return ""
	}
	w.checked = time.Now()
	output, _ := w.host.Conn.Output(ctx, "systemctl", "show", "--property=NRestarts", "--value", protocol.KubeletUnit)
	restarts, _ := strconv.Atoi(strings.TrimSpace(string(output)))
	if w.exited == nil {
		w.exited, w.firstRestarts = map[string][]string{}, restarts
	}
	if restarts-w.firstRestarts >= crashLimit {
		return "the kubelet"
	}
	latest, _ := latestContainers(ctx, w.host)
	for _, name := range components {
		if c := latest[name]; c.State == "CONTAINER_EXITED" && !slices.Contains(w.exited[name], c.ID) {
			w.exited[name] = append(w.exited[name], c.ID)
		}
		if len(w.exited[name]) >= crashLimit {
			return name
		}
	}
	return ""
}
