// Package sealos understands sealos's cluster images: their labels, files, templates and commands. It contacts no host.
package sealos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
)

// Type says where an image runs.
type Type string

// A rootfs brings Kubernetes and a patch adds to it, on every host. An application runs once, on a master.
const (
	Rootfs      Type = "rootfs"
	Patch       Type = "patch"
	Application Type = "application"
	// Superseded is a rootfs that sealos has upgraded from, which its Clusterfiles go on listing.
	Superseded Type = "superseded"
)

// Image is a sealos image for one architecture, as a cluster's record pins it.
type Image struct {
	// Name is as the Clusterfile has it, and Source the digest that it stood for.
	Name   string `json:"name"`
	Arch   string `json:"arch"`
	Source string `json:"source"`
	Type   Type   `json:"type"`
	// Kubernetes and VIP are a rootfs's labels. The VIP may name a variable.
	Kubernetes string `json:"kubernetes,omitempty"`
	VIP        string `json:"vip,omitempty"`
	// Hooks are the labelled ones.
	Hooks map[Hook]string `json:"hooks,omitempty"`
	// Env is the image's own, and Given what --env added to it.
	Env        Env      `json:"env,omitempty"`
	Given      Env      `json:"given,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// Override stands in for Cmd.
	Override []string `json:"override,omitempty"`
	// Serial counts the times that the image was told to run again.
	Serial int `json:"serial,omitempty"`
	// Adopted means that Content is what sealos left on a host, with the Configs applied, or nothing.
	Adopted bool         `json:"adopted,omitempty"`
	Content image.Bundle `json:"content"`
}

// Describe reads an image's labels, and refuses one that Slipway cannot run.
func Describe(name, arch string, config v1.Config) (*Image, error) {
	label := func(key string) string {
		return strings.ToLower(strings.TrimSpace(cmp.Or(config.Labels["apps.sealos.io/"+key], config.Labels["sealos.io."+key])))
	}
	described := &Image{
		Name: name, Arch: arch, Type: cmp.Or(Type(label("type")), Application), Hooks: map[Hook]string{},
		Env:        slices.DeleteFunc(slices.Clone(config.Env), func(item string) bool { return strings.HasPrefix(item, "PATH=") }),
		Entrypoint: config.Entrypoint, Cmd: config.Cmd,
	}
	switch distribution, format := label("distribution"), label("version"); {
	case distribution != "" && distribution != "kubernetes":
		return nil, fmt.Errorf("%s is a %s image, and Slipway builds clusters only with kubeadm: use labring/kubernetes or kubernetes:vX.Y.Z", name, distribution)
	case !slices.Contains([]Type{Rootfs, Patch, Application}, described.Type):
		return nil, fmt.Errorf("%s has the type %q, which is none of rootfs, patch and application", name, described.Type)
	case described.Type == Rootfs && !slices.Contains([]string{"", "v1beta1", "v1beta2"}, format):
		return nil, fmt.Errorf("%s is in sealos's image format %s, and this slipway reads v1beta1 and v1beta2", name, format)
	}
	for _, hook := range allHooks {
		if fragment := config.Labels[string(hook)]; fragment != "" && described.Type != Application {
			described.Hooks[hook] = fragment
		}
	}
	if described.Type != Rootfs {
		return described, nil
	}
	kubernetes, err := version.ParseSemantic(strings.TrimSpace(config.Labels["version"]))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is a rootfs, so its label `version` must be a Kubernetes version such as v1.34.3", name)
	case strings.Contains(kubernetes.BuildMetadata(), "k3s"):
		return nil, fmt.Errorf("%s is a k3s image, and Slipway builds clusters only with kubeadm: use labring/kubernetes or kubernetes:vX.Y.Z", name)
	case kubernetes.LessThan(kubeadmapi.OldestKubernetes.WithPatch(0)):
		return nil, fmt.Errorf("%s has Kubernetes %s, and Slipway needs %s or later", name, kubernetes, kubeadmapi.OldestKubernetes)
	}
	described.Kubernetes, described.VIP = "v"+kubernetes.String(), config.Labels["vip"]
	return described, nil
}

// AsAdopted is the image as sealos has run it.
func (i Image) AsAdopted() Image {
	i.Adopted, i.Source, i.Content = true, "", image.Bundle{}
	return i
}

// Give adds variables that differ from those that the image was given before.
func (i *Image) Give(env Env) {
	if more := slices.Concat(i.Given, env); len(i.Given.Differing(more)) > 0 {
		i.Given = more
	}
}

// ID changes when the image does, or is told to run again.
func (i Image) ID() string { return fmt.Sprintf("%s %s %d", i.Name, i.Source, i.Serial) }

// DataDir is where a host holds a cluster's images, as under sealos.
func DataDir(cluster string) string { return "/var/lib/sealos/data/" + cluster }

// RootfsDir holds the rootfs and the patches.
func RootfsDir(cluster string) string { return DataDir(cluster) + "/rootfs" }

// WorkDir is where the image's commands run.
func (i Image) WorkDir(cluster string) string {
	if i.Type != Application {
		return RootfsDir(cluster)
	}
	return DataDir(cluster) + "/applications/" + strings.NewReplacer("/", "-", ":", "-", "@", "-").Replace(i.Name) + "/workdir"
}
