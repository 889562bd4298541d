"""Reading against a bare parse; the targets are 1.2× numpy.loadtxt and 1.5× h5py."""

import gzip

import h5py
import numpy as np
import pytest

import sniafom

TEXTS = {
    "standart": "standart/toy06/spectra_toy06_sedona.txt.gz",
    "three-column": "sncosmo_dat/cmfgen_DDC0_10A_10pc.dat.gz",
    "artis": "artis_raw/nebular_test/spec.out.gz",
    "hesma": "hesma/n100def_2014.txt.gz",
    "polin": "polin2019/1.0WD/good_1.0_0.04_doubledet_ugrizUBVRI.mag",
    "table": "standart/toy06/wsynphot_mags_toy06_artis.txt",
}


@pytest.mark.parametrize("reader", ["sniafom", "loadtxt"])
@pytest.mark.parametrize("storage", ["plain", "gzip"])
@pytest.mark.parametrize("format", TEXTS)
def test_text(benchmark, shared, tmp_path, format, storage, reader):
    benchmark.group = f"reading: {format}, {storage}"
    source = shared / "models" / TEXTS[format]
    text = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    path = tmp_path / ("model.txt.gz" if storage == "gzip" else "model.txt")
    path.write_bytes(gzip.compress(text, 6) if storage == "gzip" else text)
    stated = format if format == "polin" else None
    sniafom.read(path, stated)
    if reader == "loadtxt":
        assert benchmark(np.loadtxt, path).size > 1000
    else:
        assert benchmark(sniafom.read, path, stated).time.size > 40


@pytest.mark.parametrize("reader", ["sniafom", "h5py"])
@pytest.mark.parametrize("n_views", [1, 30, 100])
def test_hdf5(benchmark, tmp_path, n_views, reader):
    benchmark.group = f"reading: Sedona HDF5, {n_views} view(s)"
    path = tmp_path / "model.h5"
    with h5py.File(path, "w") as file:
        file.update(
            time=np.arange(1, 101) * 86400.0,
            nu=np.geomspace(1e14, 3e15, 1000),
            mu=np.linspace(-0.99, 0.99, n_views),
            Lnu=np.random.default_rng(0).random((100, 1000, n_views)),
        )

    def bare():
        with h5py.File(path) as file:
            return {name: dataset[()] for name, dataset in file.items()}

    if reader == "h5py":
        assert len(benchmark(bare)) == 4
    else:
        assert benchmark(sniafom.read, path).n_views == n_views
