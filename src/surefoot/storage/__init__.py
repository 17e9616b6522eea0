"""Writes that are atomic, and that replace or delete only files that Surefoot wrote."""

from surefoot.storage.atomic import atomic_file, atomic_folder, finish_save
from surefoot.storage.inputs import (
    check_not_input,
    get_source_paths,
    input_scope,
    protect_inputs,
    set_source_paths,
)
from surefoot.storage.outputs import OutputFiles, check_output_file, open_output_file
from surefoot.storage.tensors import (
    FORMAT_VERSION,
    check_version,
    read_tensor_metadata,
    read_tensors,
    write_array,
    write_tensors,
)

__all__ = [
    "FORMAT_VERSION",
    "OutputFiles",
    "atomic_file",
    "atomic_folder",
    "check_not_input",
    "check_output_file",
    "check_version",
    "finish_save",
    "get_source_paths",
    "input_scope",
    "open_output_file",
    "protect_inputs",
    "read_tensor_metadata",
    "read_tensors",
    "set_source_paths",
    "write_array",
    "write_tensors",
]
