# A tag such as v1.2.3 publishes static binaries, the wasm modules, the chart, and an image for both architectures.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image as the tests do, push it, and try what was pushed
        run: |
          sudo apt-get update && sudo apt-get install --yes skopeo umoci
          archive=csr-approver-image-$ARCH.tar
          test "$(adapter-kube/deploy/image "$archive")" = "localhost/csr-approver:${GITHUB_REF_NAME#v}"
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy "oci-archive:$archive" "docker://$image"
          docker run --rm "$image" --version
          cp "$(adapter-kube/deploy/static-binary)" .
          tar czf "csr-approver-linux-$ARCH.tar.gz" csr-approver LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: csr-approver-*.tar*

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { path: release, merge-multiple: true }
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the wasm modules
        run: |
          adapter-wasm/build
          cp adapter-wasm/dist/opa/policy.wasm release
          npm pack ./adapter-wasm/dist/js --pack-destination release
      - name: Publish
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          yq --inplace ".image.repository = \"${image%:*}\"" adapter-kube/deploy/chart/values.yaml
          helm package adapter-kube/deploy/chart --destination release
          helm push "release/csr-approver-${GITHUB_REF_NAME#v}.tgz" "oci://${image%:*}/charts"
          (cd release && sha256sum -- *.*) >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes release/* SHA256SUMS
