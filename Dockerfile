# Not Alpine: cel-expr-python has wheels only for glibc.
FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY controller controller
COPY plugins/gangline_plugins plugins/gangline_plugins
COPY config config

# The root file system is read-only, so what is not compiled now is compiled at every start. pip
# compiles what it installs, but the base image has no bytecode for the standard library.
RUN pip install --no-cache-dir --constraint requirements.lock . \
    && python -m compileall -q -x 'site-packages|/tests?/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

WORKDIR /
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["gangline"]
CMD ["run"]
