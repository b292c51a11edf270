//go:build linux

// Package kubetest runs a real etcd and kube-apiserver on loopback. There is no kubelet and no controller manager.
package kubetest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/wait"
)

const token = "test-only"

var startUp = wait.Limit{Duration: 3 * time.Minute}

// Root is the checkout's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../..")
}

// Start takes seconds, so the tests of a package should be subtests that share one server.
func Start(t *testing.T) *kube.Client {
	t.Helper()
	programs, dir := programDir(t), t.TempDir()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	must(t, os.WriteFile(dir+"/accounts.key", key, 0o600))
	must(t, os.WriteFile(dir+"/tokens", []byte(token+",test,test,system:masters\n"), 0o600))
	ports := freePorts(t, 3)
	etcd := fmt.Sprint("http://127.0.0.1:", ports[0])
	run(t, dir, programs+"/etcd", "--data-dir=etcd-data", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", ports[1]))
	run(t, dir, programs+"/kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[2]),
		"--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens", "--allow-privileged",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key", "--service-account-issuer=test",
		"--service-cluster-ip-range=10.96.0.0/16",
		// Each of these waits for a controller.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection,ResourceQuota")
	var api *kube.Client
	err = startUp.For(t.Context(), "the API server", func(ctx context.Context) error {
		ca, err := os.ReadFile(dir + "/certs/apiserver.crt")
		if err != nil {
			return err
		}
		api, err = kube.New(&rest.Config{
			Host: fmt.Sprint("https://127.0.0.1:", ports[2]), BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{},
			TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		})
		if err != nil {
			return err
		}
		return api.Ready(ctx)
	})
	if err != nil {
		log, _ := os.ReadFile(dir + "/kube-apiserver.log")
		t.Fatalf("%v\n%s", err, log[max(0, len(log)-2000):])
	}
	return api
}

func programDir(t *testing.T) string {
	t.Helper()
	build := exec.Command(Root() + "/hack/lab-image/build.sh")
	var complaint strings.Builder
	build.Stderr = &complaint
	dir, err := build.Output()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this test needs the lab image's programs: %s", &complaint)
	}
	must(t, err)
	return strings.TrimSpace(string(dir))
}

func freePorts(t *testing.T, count int) (ports []int) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, filepath.Base(program)+".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
