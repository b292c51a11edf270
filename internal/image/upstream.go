package image

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"
)

const maxUnpackedSize = 1 << 30

// asset is a file of an upstream release.
type asset struct {
	name         string // also the program's name, if the file is no archive
	dir          string // URL
	file         string
	checksumFile string
	members      []string // the programs to take from a .tar.gz
}

func releaseDir(base, dir string) string { return strings.TrimRight(base, "/") + "/" + dir + "/" }

func (s Sources) kubernetesAsset(version, arch, program string) asset {
	return asset{program, releaseDir(s.Kubernetes, version+"/bin/linux/"+arch), program, program + ".sha256", nil}
}

func (s Sources) assets(r release, arch string) []asset {
	// The static build, since the usual one needs a newer glibc than Debian 11 and RHEL 9 have.
	containerd := fmt.Sprintf("containerd-static-%s-linux-%s.tar.gz", r.containerd, arch)
	cni := fmt.Sprintf("cni-plugins-linux-%s-%s.tgz", arch, cniVersion)
	crictl := fmt.Sprintf("crictl-%s-linux-%s.tar.gz", r.crictl, arch)
	return []asset{
		s.kubernetesAsset(r.version, arch, "kubeadm"),
		s.kubernetesAsset(r.version, arch, "kubelet"),
		s.kubernetesAsset(r.version, arch, "kubectl"),
		{"containerd", releaseDir(s.Containerd, "v"+r.containerd), containerd, containerd + ".sha256sum",
			[]string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"}},
		{"runc", releaseDir(s.Runc, runcVersion), "runc." + arch, "runc.sha256sum", nil},
		{"cni-plugins", releaseDir(s.CNI, cniVersion), cni, cni + ".sha256", []string{"bridge", "host-local", "portmap", "loopback"}},
		{"crictl", releaseDir(s.Crictl, r.crictl), crictl, crictl + ".sha256", []string{"crictl"}},
	}
}

func (b *build) fromUpstream(ctx context.Context, sources Sources) (*Image, error) {
	if err := sources.validate(); err != nil {
		return nil, err
	}
	client := sources.client()
	assets := sources.assets(b.release, b.arch)
	fetched := make([]map[string]string, len(assets))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelJobs)
	for i, a := range assets {
		group.Go(func() (err error) {
			fetched[i], err = b.fetchPrograms(groupCtx, client, a)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	in := inputs{programs: map[string]string{}}
	for _, programs := range fetched {
		maps.Copy(in.programs, programs)
	}
	for _, c := range b.components() {
		in.containers = append(in.containers, container{c.name, c.fullName(), c.mastersOnly,
			func(ctx context.Context) (v1.Image, error) {
				return sources.pull(ctx, c.path, b.arch, sources.Registry != repository)
			}})
	}
	return b.assemble(ctx, in, "")
}

// fetchPrograms downloads an asset and gives a local file for each of its programs.
func (b *build) fetchPrograms(ctx context.Context, client client, a asset) (map[string]string, error) {
	file, err := b.download(ctx, client, a)
	if err != nil {
		return nil, err
	}
	programs := map[string]string{a.name: file}
	if a.members != nil {
		if programs, err = b.unpackPrograms(ctx, file, a.members); err != nil {
			return nil, fmt.Errorf("%s: %w", a.file, err)
		}
	}
	for name, program := range programs {
		if _, err := inspectELF(program, b.arch); err != nil {
			return nil, fmt.Errorf("%s: %s %w", a.file, name, err)
		}
	}
	return programs, nil
}

func (b *build) unpackPrograms(ctx context.Context, archive string, members []string) (map[string]string, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	programs := map[string]string{}
	err = walkTar(plain, maxUnpackedSize, func(name string, content io.Reader) error {
		if !slices.Contains(members, name) {
			return nil
		}
		program, err := b.area.copyToScratch(ctx, content)
		programs[path.Base(name)] = program.path
		return err
	})
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return programs[path.Base(name)] != "" })
	if len(missing) > 0 {
		return nil, fmt.Errorf("the archive lacks %s", strings.Join(missing, ", "))
	}
	return programs, nil
}

// pull logs in only to a mirror: upstream needs no login, so a broken Docker credential helper cannot get in its way.
func (s Sources) pull(ctx context.Context, path, arch string, mirror bool) (v1.Image, error) {
	ref, err := s.reference(path)
	if err != nil {
		return nil, err
	}
	options := []remote.Option{
		remote.WithContext(ctx),
		remote.WithTransport(s.client().Transport),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}),
	}
	if mirror {
		options = append(options, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	return remote.Image(ref, options...)
}
