"""VCF, and PLINK's three files."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, refused, result, run, write

needs_htslib = pytest.mark.skipif(not (BUILD / "lib/harmonium/source.vcf.so").exists(), reason="needs htslib")
HEAD = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
HEAD += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tann\tbob\tcy\n"
VCF = HEAD + "1\t10\trs1\tA\tG\t.\t.\tAF=1\tGT:DP\t0|0:3\t0|1:4\t1|1:5\n1\t20\t.\tC\tT,G\t.\t.\t.\tGT\t2|0\t./.\t1|2\n"


def rows_of(arguments):
    run(f"data --data {arguments} --out rows.npy --force")
    return np.nan_to_num(np.load("rows.npy"), nan=-1).tolist()


@needs_htslib
def test_vcf_gives_counts_of_alternative_alleles_or_haplotypes():
    for file in (write("x.vcf", VCF), write("x.vcf.gz", gzip.compress(VCF.encode())), write("data:x.txt", VCF)):
        assert rows_of(file) == [[0, 1], [1, -1], [2, 2]]
    assert result("data --data x.vcf")["column_names"] == ["rs1_G", "1:20_T_G"]
    assert rows_of("x.vcf --set data.rows=haplotypes") == [[0, 1], [0, 0], [0, -1], [1, -1], [1, 1], [1, 1]]


@needs_htslib
def test_a_vcf_that_cannot_be_read_says_where():
    refused(
        f"data --data {write('x.vcf', VCF.replace('0|1', '0/1'))} --set data.rows=haplotypes", "variant 1", "sample 2"
    )
    refused(f"data --data {write('x.vcf', VCF[:-9])}", "variant 2", "cut short")
    refused(f"data --data {write('x.vcf', HEAD)}", "no variant")
    sites = HEAD.replace("\tFORMAT\tann\tbob\tcy", "") + "1\t10\t.\tA\tG\t.\t.\t.\n"
    refused(f"data --data {write('x.vcf', sites)}", "no samples")


def bcf():
    """The variants of `VCF`, as version 2.2 of the specification lays them out."""
    head = HEAD.replace("##FORMAT", "##contig=<ID=1>\n##FORMAT").encode() + b"\0"
    whole = b"BCF\2\2" + struct.pack("<I", len(head)) + head
    for place, words, alleles in ((9, "rs1 A G", [0, 0, 0, 1, 1, 1]), (19, " C T G", [2, 0, -1, -1, 1, 2])):
        texts = b"".join(bytes([len(word) << 4 | 7]) + word.encode() for word in words.split(" "))
        shared = struct.pack("<iiiIHHI", 0, place, 1, 0x7F800001, 0, words.count(" "), 1 << 24 | 3) + texts + b"\0"
        calls = bytes([0x11, 1, 0x21, *((allele + 1) << 1 | index % 2 for index, allele in enumerate(alleles))])
        whole += struct.pack("<II", len(shared), len(calls)) + shared + calls
    return whole


def bgzf(content):
    body = zlib.compress(content)[2:-4]
    head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 25)
    return head + body + struct.pack("<II", zlib.crc32(content), len(content))


@needs_htslib
def test_bcf_gives_what_its_vcf_does():
    for file in (write("x.bcf", bgzf(bcf()) + bgzf(b"")), write("plain.bcf", bcf())):
        assert rows_of(file) == [[0, 1], [1, -1], [2, 2]]
        assert result(f"data --data {file}")["column_names"] == ["rs1_G", "1:20_T_G"]
    refused(f"data --data {write('cut.bcf', bcf()[:-4])}", "variant 2", "cut short")


def test_plink_gives_counts_of_the_first_allele():
    """Six samples and three variants, in two bytes each."""
    write("x.bed", bytes([0x6C, 0x1B, 0x01, 0xDC, 0x0F, 0xE7, 0x0F, 0x6B, 0x01]))
    write("x.bim", "1 snp1 0 1 G A\n1 snp2 0 2 1 2\n1\t.\t0\t3\tA\tC\n")
    refused("data --data x.bed", "x.fam")
    write("x.fam", "".join(f"1 {person} 0 0 1 -9\n" for person in range(6)))
    assert np.transpose(rows_of("x.bed")).tolist() == [[2, 0, -1, 0, 0, 0], [0, -1, 1, 0, 0, 0], [0, 1, 1, -1, -1, 2]]
    assert result("data --data x.bed")["column_names"] == ["snp1_G", "snp2_1", "1:3_A"]
    write("x.bed", Path("x.bed").read_bytes()[:-1])
    refused("data --data x.bed", "8 bytes", "has 9")


def test_answers_name_their_samples():
    write("x.bed", bytes([0x6C, 0x1B, 0x01, 0xDC, 0x0F, 0xE7, 0x0F, 0x6B, 0x01]))
    write("x.bim", "1 snp1 0 1 G A\n1 snp2 0 2 1 2\n1 snp3 0 3 A C\n")
    write("x.fam", "".join(f"1 p{person} 0 0 1 -9\n" for person in range(6)))
    run("train --data x.bed --out a --set train.epochs=2")
    for command in ("score", "complete"):
        run(f"{command} a --data x.bed --out {command}.csv")
        names = [line.split(",")[-1] for line in Path(f"{command}.csv").read_text().split()]
        assert names == ["name", *(f"p{person}" for person in range(6))]
    refused("complete a --data x.bed --out x.fasta", "alignment")
