# Beam's worker image with the libraries that relext classifies with. Each job brings relext itself.
# PYTHON and BEAM must be the versions that submit the job.
ARG PYTHON=3.14
ARG BEAM=2.79.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

# More packages, such as "torch transformers" for a teacher.
ARG MORE=""
COPY requirements.txt /tmp/relext-requirements.txt
RUN pip install --no-cache-dir -r /tmp/relext-requirements.txt boto3 ${MORE}
