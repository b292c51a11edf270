package image

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	programDir = "usr/local/bin/"
	libraryDir = "usr/lib/"

	// What `setcap cap_net_bind_service=+ep` stores.
	bindLowPorts = "\x01\x00\x00\x02\x00\x04\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

// wrapping is what a component's container needs beside its program, as in the upstream image.
type wrapping struct {
	user       string
	capability string
	helpers    []string
	files      []member
}

var wrappings = map[string]wrapping{
	"pause":   {user: "65535:65535"},
	"coredns": {user: "65532:65532", capability: bindLowPorts},
	"kube-proxy": {
		helpers: []string{"nft", "conntrack"},
		// nft lists protocols by number without it, and kube-proxy expects the names it wrote.
		files: []member{{path: "etc/protocols", text: "icmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6-icmp 58 IPv6-ICMP\nsctp 132 SCTP\n"}},
	},
}

// rootFileSystem lists a component's files: its programs, with the loader and libraries they need from lib/.
func (d *directory) rootFileSystem(component string) []member {
	members := map[string]member{"tmp/": {path: "tmp/"}}
	add := func(m member) {
		members[m.path] = m
		for dir := path.Dir(m.path); dir != "."; dir = path.Dir(dir) {
			members[dir+"/"] = member{path: dir + "/"}
		}
	}
	var addLinked func(target, name, capability string)
	addLinked = func(target, name, capability string) {
		if _, seen := members[target]; seen {
			return
		}
		add(member{path: target, source: d.use(name), capability: capability})
		needs := d.files[name]
		if needs.loader != "" {
			addLinked(strings.TrimPrefix(path.Join("/", needs.loader), "/"), "lib/"+path.Base(needs.loader), "")
		}
		for _, library := range needs.libraries {
			addLinked(libraryDir+path.Base(library), "lib/"+path.Base(library), "")
		}
	}

	extras := wrappings[component]
	addLinked(programDir+component, component, extras.capability)
	for _, helper := range extras.helpers {
		addLinked(programDir+helper, helper, "")
	}
	for _, file := range extras.files {
		add(file)
	}
	return slices.SortedFunc(maps.Values(members), func(a, b member) int { return strings.Compare(a.path, b.path) })
}

// wrap makes a one-layer container image that runs the component.
func (b *build) wrap(ctx context.Context, component string, members []member) (v1.Image, error) {
	file, err := b.area.writeScratch(func(w io.Writer) error { return writeCompressedTar(w, members, unreported(ctx)) })
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromFile(file.path, tarball.WithMediaType(types.OCILayerZStd))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: b.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + programDir + component},
			Env:        []string{"PATH=/" + path.Clean(programDir), "LD_LIBRARY_PATH=/" + path.Clean(libraryDir)},
			User:       wrappings[component].user,
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
