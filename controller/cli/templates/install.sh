if [ -z "${TOOLSYNC_SOURCE:-}" ]; then
  echo "Set the CI variable TOOLSYNC_SOURCE to the Git URL of toolsync, such as https://HOST/PATH/toolsync.git@TAG" >&2
  exit 1
fi
pip install --quiet "git+${TOOLSYNC_SOURCE#git+}"
