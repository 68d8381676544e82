# Bakes an Ubuntu 24.04 node image:
#
#   make package
#   packer init packaging/packer/ubuntu.pkr.hcl
#   packer build -var region=us-west-2 -var package=dist/nodeagent_0.1.0-1_amd64.deb packaging/packer/ubuntu.pkr.hcl

packer {
  required_plugins {
    amazon = {
      source  = "github.com/hashicorp/amazon"
      version = "~> 1.3"
    }
  }
}

variable "region" {
  type = string
}

variable "package" {
  type        = string
  description = "The nodeagent deb for this architecture."
}

variable "kubernetes" {
  type        = string
  description = "The cluster's minor version."
  default     = "1.34"
}

variable "architecture" {
  type        = string
  description = "amd64 or arm64."
  default     = "amd64"
}

source "amazon-ebs" "node" {
  region        = var.region
  ami_name      = "nodeagent-ubuntu-24.04-${var.architecture}-${var.kubernetes}-${formatdate("YYYYMMDDhhmmss", timestamp())}"
  instance_type = var.architecture == "arm64" ? "m7g.large" : "m7i.large"
  ssh_username  = "ubuntu"
  imds_support  = "v2.0"

  source_ami_filter {
    owners      = ["099720109477"] # Canonical
    most_recent = true
    filters = {
      name = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-${var.architecture}-server-*"
    }
  }

  launch_block_device_mappings {
    device_name           = "/dev/sda1"
    volume_size           = 20
    volume_type           = "gp3"
    delete_on_termination = true
  }
}

build {
  sources = ["source.amazon-ebs.node"]

  provisioner "file" {
    source      = var.package
    destination = "/tmp/nodeagent.deb"
  }

  provisioner "shell" {
    execute_command  = "sudo env {{ .Vars }} bash -euo pipefail '{{ .Path }}'"
    environment_vars = ["DEBIAN_FRONTEND=noninteractive", "REPOSITORY=https://pkgs.k8s.io/core:/stable:/v${var.kubernetes}/deb/"]
    inline = [
      "cloud-init status --wait || [ $? = 2 ]", # 2 is done, with warnings
      "curl -fsSL -o /etc/apt/keyrings/kubernetes.asc \"$REPOSITORY\"Release.key",
      "echo \"deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $REPOSITORY /\" > /etc/apt/sources.list.d/kubernetes.list",
      "apt-get update",
      "apt-get install -y kubelet containerd jq /tmp/nodeagent.deb",
      "apt-mark hold kubelet containerd", # unattended upgrades would restart them under running pods
      "nodeagent prepare-image",          # last: it records what is installed and clears this instance's state
    ]
  }
}
