//go:build linux

package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const (
	// The cloud kernel has IPVS, iSCSI and rbd like the generic one, and few drivers for real hardware.
	vmPackages = ",udev,linux-image-cloud-amd64,tiny-initramfs"
	vmDiskSize = "12G"

	// The files of a VM image. A host's disk starts as a copy of the last.
	kernelFile = "vmlinuz"
	initrdFile = "initrd"
	diskFile   = "root.ext4"

	// guestProgram is where a VM's disk has a copy of this program.
	guestProgram = "/usr/lib/lab-guest"
)

//go:embed vmimage.sh
var vmImageScript string

// checkVMTools refuses unless this machine can run VM hosts.
func checkVMTools() error {
	if runtime.GOARCH != "amd64" {
		return fault.Refused("VM hosts need an amd64 machine")
	}
	for _, tool := range []struct{ program, debianPackage string }{
		{qemuProgram, "qemu-system-x86"}, {"mke2fs", "e2fsprogs"}, {"debugfs", "e2fsprogs"},
	} {
		if _, err := exec.LookPath(tool.program); err != nil {
			return fault.Refused("VM hosts need %s: install the package %s", tool.program, tool.debianPackage)
		}
	}
	return nil
}

// ensureVMImage returns the directory of the image that all VM hosts start from, building it on first use.
func ensureVMImage(ctx context.Context, progress io.Writer) (string, error) {
	script := fmt.Sprintf("GUEST_COMMAND='%s lab %s'\n", guestProgram, GuestVerb) + rootFSScript + vmImageScript
	return recipe{debianSuite + "-vm", "the VM hosts' Debian image", debianPackages + vmPackages, script, packVMImage}.ensure(ctx, progress)
}

func packVMImage(ctx context.Context, tree string) (string, error) {
	image := filepath.Join(buildDir, "image")
	if err := os.Mkdir(image, 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(tree+"/boot/initrd", filepath.Join(image, initrdFile)); err != nil {
		return "", err
	}
	if err := runTool(exec.CommandContext(ctx, "cp", "--dereference", tree+"/vmlinuz", filepath.Join(image, kernelFile))); err != nil {
		return "", err
	}
	return image, runTool(exec.CommandContext(ctx, "mke2fs", "-q", "-t", "ext4", "-d", tree, filepath.Join(image, diskFile), vmDiskSize))
}

// prepareVMDisk makes a blank disk, unless the host has one.
func prepareVMDisk(order bootOrder) error {
	disk := filepath.Join(order.Disk, diskFile)
	if exists(disk) {
		return nil
	}
	partial := disk + ".partial"
	if err := errors.Join(os.MkdirAll(order.Disk, 0o700), removeTree(partial)); err != nil {
		return err
	}
	if err := runTool(exec.Command("cp", "--reflink=auto", "--sparse=always", filepath.Join(order.RootFS, diskFile), partial)); err != nil {
		return err
	}
	if err := addGuestProgram(partial); err != nil {
		return fmt.Errorf("put this program on the disk: %w", err)
	}
	return os.Rename(partial, disk)
}

func addGuestProgram(disk string) error {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	var stderr strings.Builder
	cmd := exec.Command("debugfs", "-w", "-f", "-", disk)
	cmd.Stdin = strings.NewReader("cd " + filepath.Dir(guestProgram) + "\nwrite /proc/self/fd/3 " + filepath.Base(guestProgram) + "\n")
	cmd.Stderr, cmd.ExtraFiles = &stderr, []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = onSpareThread(cmd.Run)
	// debugfs exits 0 when a request fails, and says so after a line with its version.
	if _, complaints, _ := strings.Cut(stderr.String(), "\n"); complaints != "" {
		return errors.New(strings.TrimSpace(complaints))
	}
	return err
}
